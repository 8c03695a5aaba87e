import json
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from audits.spec import Spec, json_schema, load_spec, parse_spec
from audits.spec.sections import Words
from expectations.errors import InputError

DOCS = Path(__file__).parents[3] / "docs"
START = "name: a\ndata: a.csv\n"
LEAST = START + "columns: {outcome: y}\n"


@pytest.fixture
def load(tmp_path):
    def loader(text):
        (tmp_path / "spec.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_spec(tmp_path / "spec.yaml")

    return loader


def documented_spec():
    return (DOCS / "spec.md").read_text().split("```yaml\n")[1].split("```")[0]


def test_the_documented_spec_loads_and_survives_json(load, tmp_path):
    spec = load(documented_spec())
    assert spec.data == tmp_path / "transports.csv" and spec.shift.reference == tmp_path / "last_year.csv"
    assert Spec.model_validate_json(spec.model_dump_json()) == spec


def test_the_published_schema_is_current_and_judges_like_the_spec():
    published = json.loads((DOCS / "spec.schema.json").read_text())

    # Pydantic's releases word the details differently, so the keys and their descriptions are compared.
    def keys(schema):
        sections = {"Spec": schema, **schema["$defs"]}
        return {
            (name, key, field.get("description"), str(field.get("default")))
            for name, section in sections.items()
            for key, field in section["properties"].items()
        }

    assert keys(published) == keys(json.loads(json_schema())), "Write it again as docs/spec.md says."
    jsonschema.validate(yaml.safe_load(documented_spec()), published)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(LEAST + "capacity: 5"), published)


def test_yaml_does_not_retype_names_and_labels(load):
    spec = load(START + "purpose:\ncolumns:\n  outcome: {column: 2020, positive: yes}\n  sensitive: [NO, 010, null]\n")
    assert spec.roles.positive == {"2020": "yes"} and spec.roles.sensitive == ("NO", "010", "null")
    assert spec.purpose is None and load((LEAST + "train: no").encode("utf-16")).train is False


def test_durations_are_normalised(load):
    spec = load(START + "columns: {time: t, outcome: {column: y, known_after: 1 Year}}")
    assert spec.columns.outcome.known_after == "1 years"


BOMB = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(f"a{i}: &a{i} [{f'*a{i - 1}, ' * 9}]\n" for i in range(1, 9))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (START + "columns: {outcom: y}", '`columns.outcom` is not a known key. Did you mean "outcome"'),
        (START + "columns: {outcome: {column: y, postive: a}}", 'Did you mean "positive"'),
        (LEAST + "prevalence: 0.1", "belongs under `constraints`"),
        (LEAST + "read: {shet: a}", 'Did you mean "sheet"'),
        (START, "`columns` is required"),
        (START + "columns: {}", "at least one role"),
        (START + "columns: {outcome: y, decision: y}", "under both `decision` and `outcome`"),
        (START + "columns: {outcome: y, features: [y]}", "under both"),
        (START + "columns: {score: s, features: [s]}", "under both"),
        (START + "columns: {sensitive: [a], ignore: [a]}", "under both"),
        (START + "columns: {features: [a]}\nconstraints: {anchors: [b]}", "must be under `features` too"),
        (START + "columns: {outcome: {column: y, known_after: 3 days}}", "Add `time`"),
        (START + "columns: {time: t, outcome: {column: y, known_after: soon}}", "12 months"),
        (LEAST + "constraints: {prevalence: 8}", "0.08 for 8%"),
        (LEAST + "constraints: {prevalence: [0.3, 0.1]}", "low end first"),
        (LEAST + "capacity: nan", "`capacity` must be a finite"),
        (LEAST + "fairness: {max_sensitive_auc: 0.3}", "0.5"),
        (LEAST + "schedule: weekly", "cron"),
        (LEAST + "schedule: 0 0 30 2 *", "cron"),
        (LEAST + "schedule: 0 3 * * 5L", "Prefect cannot run"),
        (LEAST + "schedule: 0 3 1-7 * */7", "other times to Prefect"),
        (LEAST + "read: {encoding: base64}", "not a known encoding"),
        (LEAST.replace("name: a", "name: ../a"), "names a folder"),
        (LEAST + "name: b", 'line 4: the key "name" appears twice'),
        (LEAST + "shift: [", "line 4: this is not valid YAML"),
        ("", "must be YAML with"),
        ("id,weight\n1,2\n", "riskscope init"),
        (b"\xff\x00\x01", "not a YAML text file"),
        (BOMB, "20,000 values"),
        ("a: &a [*a]", "nested"),
        ("[" * 50_000, "nested"),
        ("#" * 300_000, "256 KB"),
    ],
    ids=lambda value: repr(value)[-30:],
)
def test_one_message_says_what_to_change(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


@pytest.mark.parametrize(
    "line",
    [
        "data: postgresql://u:hunter2@host/db",
        "data: {query: SELECT 1, url_env: 'postgresql://u:hunter2@host/db'}",
        "data: {query: SELECT 1, url: 'postgresql://u:hunter2@host/db'}",
        "data: {query: a: postgresql://u:hunter2@host/db",
        "data: a.csv\nnotify: [https://hooks.example/hunter2]",
    ],
)
def test_a_misplaced_secret_is_not_repeated(load, line):
    with pytest.raises(InputError) as raised:
        load(f"name: a\ncolumns: {{outcome: y}}\n{line}\n")
    assert "hunter2" not in str(raised.value)


def test_different_names_get_different_plain_folders():
    names = ["waste-checks", "waste checks", "waste  checks", "廃棄物", "отходы"]
    slugs = [parse_spec({"name": name, "data": "a", "columns": {"id": "i"}}).slug for name in names]
    assert slugs[0] == names[0] and len(set(slugs)) == len(names) and all(slug.isascii() for slug in slugs)


SCALARS = st.sampled_from([None, True, 0, -1, 0.5, float("nan"), "", "a", "y", "0 3 * * 1", "3 days", "\x1b[2J", "\0"])
KEYS = st.sampled_from(
    sorted({key for part in json.loads(json_schema())["$defs"].values() for key in part["properties"]})
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS | SCALARS, inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=300)
@given(st.sampled_from(list(Spec.model_fields)), VALUES)
def test_any_value_gives_a_spec_or_one_message(key, value):
    try:
        spec = parse_spec({"name": "a", "data": "a.csv", "columns": {"outcome": "y"}, key: value})
    except InputError as error:
        assert str(error).replace("\n", "").isprintable()
    else:
        assert Spec.model_validate_json(spec.model_dump_json()) == spec


@pytest.mark.parametrize(
    ("outcome", "words", "name"),
    [
        ({"column": "result", "positive": "FAIL"}, {}, "result = FAIL"),
        ({"column": "defaulted", "positive": "yes"}, {}, "defaulted"),
        ({"column": "result", "positive": "FAIL"}, {"outcome": "a failure"}, "a failure"),
    ],
)
def test_the_outcome_is_named_with_the_value_that_counts(outcome, words, name):
    spec = Spec.model_validate({"name": "a", "data": "a.csv", "columns": {"outcome": outcome}, "words": words})
    assert spec.outcome_name == name


def test_rows_have_a_plural():
    plurals = [Words(row=row).rows for row in ("loan", "company", "survey", "search", "person")]
    assert plurals == ["loans", "companies", "surveys", "searches", "people"]
