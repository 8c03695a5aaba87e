import pytest
from scipy.special import expit

from audits.catalogue import CHECKS, run_check
from audits.checks.shift import psi
from audits.data.history import Champion
from audits.report import render
from tests.support.audits import audit_of
from tests.support.batches import ROLES, batch, evidence_of


def described(current, reference=None, champion=None, **roles):
    evidence = evidence_of(current, reference, champion, ROLES | roles)
    shift = run_check(CHECKS["shift"], evidence)
    return shift, psi.describe(evidence, shift, "run-7")


def table_of(description):
    return description.shift.result.exhibits[-1].frame.set_index("Column")


def test_the_scores_come_first_and_no_psi_is_a_finding():
    reference, current = batch(0), batch(1).assign(weight=lambda frame: frame["weight"] + 0.5)
    reference["grade"], current["grade"] = reference.index % 5, current.index % 5
    risks = (expit(frame["weight"].to_numpy()) for frame in (current, reference))
    champion = Champion("1", "boosted", ["weight"], current.index < 0, *risks)
    shift, description = described(current, reference, champion, score="grade")
    table = table_of(description)
    assert list(table.index[:3]) == [psi.RISK, "grade", "weight"]
    assert list(table["Found to have moved"]) == ["yes", "no", "yes", "no", "no"]
    # Between two normal distributions, the PSI is the square of their distance.
    assert table["PSI"]["weight"] == pytest.approx(table["PSI"][psi.RISK]) == pytest.approx(0.5**2, abs=0.06)
    assert description.shift.result.findings == shift.result.findings
    assert "run-7" in description.page


def test_a_wide_table_keeps_the_columns_that_moved(monkeypatch):
    monkeypatch.setattr(psi, "MOST_COLUMNS", 1)
    description = described(batch(1).assign(price=lambda frame: 2 * frame["price"]), batch(0))[1]
    assert list(table_of(description).index) == ["price"]
    assert "1 of the 3 columns" in description.shift.result.exhibits[-1].caption


@pytest.mark.parametrize("rows", [5, 500])
def test_only_the_full_report_links_to_the_page_or_shows_the_psi_of_a_handful(rows):
    report = render(audit_of(described(batch(1, rows), batch(0))[1].shift))
    assert psi.TITLE in report.full and 'href="evidently.html"' in report.full
    assert "evidently.html" not in report.public
    assert (psi.TITLE in report.public) == (rows == 500)


def test_without_a_comparison_there_is_nothing_to_describe():
    assert described(batch(0))[1] is None
