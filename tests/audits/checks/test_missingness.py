import numpy as np
import pandas as pd

from audits.checks.missingness import check
from audits.evidence import Evidence
from tests.support.batches import ROLES, alerts, batch, evidence_of
from tests.support.records import reference_records


def test_random_gaps_and_untested_rows_raise_nothing():
    findings = [finding for seed in range(10) for finding in check(evidence_of(batch(seed))).findings]
    assert {finding.severity for finding in findings} == {"info"}
    # The verdict is a test at 1%, and one of these tables lies on that line.
    assert sum(finding.code == "no_evidence_against_mcar" for finding in findings) >= 9
    assert check(evidence_of(batch(0).drop(columns="price"))).findings == ()


def test_gaps_that_predict_the_outcome_are_a_warning_with_both_rates():
    frame = batch(0)
    frame.loc[(frame["violation"] == 1) & (frame.index % 5 == 0), "price"] = np.nan
    result = check(evidence_of(frame))
    assert alerts(result) == {("informative_gaps", "price")}
    assert result.findings[0].evidence["rate_when_empty"] == frame.loc[frame["price"].isna(), "violation"].mean()


def test_what_the_gaps_depend_on_is_said_and_drawn():
    frame = batch(0)
    frame.loc[(frame["port"] == "west") & (frame.index % 2 == 0), "price"] = np.nan
    result = check(evidence_of(frame))
    assert [finding.code for finding in result.findings] == ["gaps_depend", "not_mcar"]
    assert 'more common where "port" is "west"' in result.findings[0].summary
    cells = result.exhibits[1].frame
    assert cells.loc[cells["value"] == 1, "y"].item() == f"Pattern B: {frame['price'].isna().sum()} rows"


def test_a_few_companies_that_leave_a_column_out_do_not_make_it_informative():
    rng = np.random.default_rng(3)
    company = np.arange(20).repeat(200)
    frame = pd.DataFrame({"company": company, "price": np.where(company < 5, np.nan, rng.random(4000))})
    frame["violation"] = rng.random(4000) < rng.beta(1, 2, 20)[company]
    assert alerts(check(evidence_of(frame, columns={"outcome": "violation"})))
    assert not alerts(check(evidence_of(frame, columns={"outcome": "violation", "entity": "company"})))


def test_odd_tables_give_an_answer():
    odd = batch(0, 10).assign(empty=np.nan, constant=1.0, violation=lambda frame: frame["violation"] * 0)
    odd.loc[3, ["weight", "price", "port"]] = np.nan
    assert alerts(check(evidence_of(odd))) == set()
    assert "columns.outcome" in check(evidence_of(odd, columns={"id": ROLES["id"]})).omitted[0]


def test_the_gaps_in_hmeq_predict_default(reference):
    result = check(Evidence(reference_records(reference, "hmeq")))
    assert (result.findings[0].code, result.findings[0].subject) == ("informative_gaps", "DEBTINC")
