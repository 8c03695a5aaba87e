"""Names, row numbers and cells stay in the files that only the workspace's owner can read."""

import json
import re
import stat

import numpy as np
import pandas as pd
import pytest
import xarray
from scipy.special import expit

from audits.evidence import Evidence
from audits.privacy.levels import private_levels
from audits.privacy.names import Names
from flows.model_package import load_model
from tests.support.command import Project
from tests.support.records import records_of
from tests.support.runs import run_here

SECRETS = re.compile(rb"Quince|Zebulon|Ulrika|Xanadu|Yodel")


def firms(rows=1500):
    """Each of 50 firms has one name, most addresses are rare, and one large firm alone has its nationality."""
    rng = np.random.default_rng(0)
    firm = np.where(rng.random(rows) < 0.15, 0, rng.integers(50, size=rows))
    size = rng.normal(size=rows)
    frame = pd.DataFrame(
        {
            "firm": [f"Zebulon-{each}" for each in firm],
            "name": [f"Quince {each} & Sons" for each in firm],
            "address": np.where(rng.random(rows) < 0.3, "Main Street", [f"{i % 400} Yodel Road" for i in range(rows)]),
            "nation": np.where(firm == 0, "Xanadu", np.where(firm % 2, "east", "west")),
            "size": size.round(3).astype(str),
            "tested": rng.random(rows) < expit(size + 2 * (firm == 0)),
        }
    )
    frame.loc[[700, 701], "size"] = "ask Ulrika"
    return frame.assign(found=pd.Series(1.0 * (rng.random(rows) < expit(2 * size - 1))).where(frame["tested"]))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("firms"))
    project.workspace.mkdir(mode=0o755)
    columns = {"entity": "firm", "decision": "tested", "outcome": "found", "sensitive": ["nation"]}
    audit = run_here(project.write(firms(), columns=columns | {"features": ["name", "address", "size"]}))
    return project.workspace, next(project.workspace.glob("runs/*/*")), audit


def test_a_name_is_only_in_files_that_no_one_else_can_read(run):
    workspace, folder, audit = run
    assert [section.check for section in audit.sections if section.status == "failed"] == []
    telling = [file for file in workspace.rglob("*") if file.is_file() and SECRETS.search(file.read_bytes())]
    assert folder / "report.html" in telling
    assert [file for file in telling if stat.S_IMODE(file.stat().st_mode) != 0o600] == []
    assert [file for file in telling if "artifacts" in file.parts or "mlflow" in file.name] == []
    terms = xarray.open_datatree(folder / "posterior.nc", engine="h5netcdf")["posterior"]["term"].to_numpy()
    assert "size" in terms
    assert not SECRETS.search(" ".join(terms).encode())


def test_row_numbers_stay_in_the_full_report(run):
    _, folder, _ = run
    assert "701 and 702" in (folder / "report.html").read_text()
    assert "701 and 702" not in (folder / "report-public.html").read_text()
    stray = next(f for f in json.loads((folder / "findings.json").read_text())["findings"] if f["code"] == "stray_text")
    assert stray["evidence"] == {"count": 2}
    assert "2 of its cells hold something else. " in stray["summary"]


def test_a_stored_model_gives_the_risks_that_were_tested_without_the_names(run):
    workspace, _, audit = run
    rows = audit.evidence.records.held_out
    stored = [load_model(file.parent) for file in workspace.glob("artifacts/**/model.json")]
    risks = [model.score(firms()[rows])["risk"].to_numpy() for model in stored]
    assert len(stored) == len(audit.candidates) > 3
    for candidate in audit.candidates:
        assert any(np.allclose(risk, candidate.risk[rows]) for risk in risks)
    assert {model.rules["address"].levels for model in stored} == {("Main Street", "(rare)")}


def test_a_level_of_one_entity_is_private_only_among_many():
    values = pd.Series(["a"] * 10 + ["b"] * 9 + ["c"] * 20, dtype="category")
    assert list(private_levels(values, None)) == ["b"]
    assert list(private_levels(values, np.r_[np.zeros(10), np.arange(1, 30)])) == ["a", "b"]
    assert list(private_levels(values, np.r_[np.zeros(10), np.arange(29) % 3 + 1])) == ["b"]


def test_a_rare_level_that_is_a_number_or_a_common_word_leaves_sentences_whole():
    frame = pd.DataFrame({"zone": ["7"] * 20 + ["3", "other", "De Vries"], "y": 1})
    names = Names(Evidence(records_of(frame, columns={"categorical": ["zone"]})))
    assert names.replaced("By zone, 3 rows are unlike the other rows.") == "By zone, 3 rows are unlike the other rows."
    assert names.replaced('Where zone is 3 or "other", as at De Vries.') == (
        'Where zone is unnamed 1 or "unnamed 2", as at unnamed 3.'
    )
