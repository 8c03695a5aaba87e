import pytest

from audits.report.changes import changes
from audits.scorers import Candidate
from tests.support.audits import audit_of, finding, section


def test_a_first_run_has_no_changes():
    assert changes(audit_of(section("shift", finding("shift")))) is None


def test_new_worse_standing_and_resolved():
    def moved(level, **fields):
        return finding("shift", subject="port", evidence={"level": level}, **fields)

    before = (moved("a", size=1), moved("b", size=1), moved("c"), moved("d"), moved("e"), moved("f", severity="info"))
    now = (
        moved("a", size=1.1),
        moved("b", size=2),
        moved("c", severity="critical"),
        moved("e", severity="info"),
        moved("f"),
    )
    found = changes(audit_of(section("shift", *now), before=before))
    levels = {kind: sorted(f.evidence["level"] for f in findings) for kind, findings in vars(found).items()}
    assert levels == {"new": ["f"], "worse": ["b", "c"], "standing": ["a"], "resolved": ["d", "e"], "not_rechecked": []}


@pytest.mark.parametrize(
    ("subject", "sections"),
    [
        ("weight", []),
        ("weight", [section("policy", status="skipped")]),
        ("weight", [section("policy", finding("policy", "failed", "critical"), status="failed")]),
        ("weight", [section("policy", finding("policy", "withheld", "info"))]),
        ("a column since dropped", [section("policy")]),
    ],
)
def test_what_nobody_looked_at_again_is_not_resolved(subject, sections):
    earlier = finding("policy", "underused", subject=subject)
    found = changes(audit_of(*sections, before=(earlier,)))
    assert (found.resolved, found.not_rechecked) == ((), (earlier,))


def test_a_dropped_leak_and_a_candidate_that_now_fits_are_resolved():
    before = (finding("leakage", "leak", "critical", "dropped"), finding("candidate:boosted", "failed", "critical"))
    fitted = Candidate("boosted", "Boosted trees", "", None, None, {}, {})
    assert changes(audit_of(section("leakage"), before=before, candidates=(fitted,))).resolved == before


def test_a_column_that_moves_into_a_merged_finding_is_neither_new_nor_resolved():
    before = (finding("shift", subject="weight"), finding("shift", subject="port"))
    merged = finding("shift", subject="port", evidence={"columns": ["port", "weight"]})
    found = changes(audit_of(section("shift", merged), before=before))
    assert (found.new, found.resolved, found.standing) == ((), (), (merged,))


def test_nor_is_what_only_an_omitted_part_of_a_check_looks_for():
    before = (finding("shift", "outcome_rate"), finding("shift", "column_moved"))
    found = changes(audit_of(section("shift", unsought=("outcome_rate",)), before=before))
    assert (found.not_rechecked, found.resolved) == (before[:1], before[1:])
