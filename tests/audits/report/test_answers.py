from datetime import date, datetime

import pytest

from audits.data.history import Answer
from audits.report.answers import life
from audits.results import Finding

DAY = date(2025, 3, 1)


@pytest.mark.parametrize(
    ("severity", "level", "state"),
    [("warning", "north", "accepted"), ("critical", "north", "open"), ("warning", "unnamed 1", "open")],
)
def test_an_acceptance_outlasts_a_run_unless_the_finding_is_graver_or_may_be_anothers(severity, level, state):
    answer = Answer("id", "accepted", "", None, DAY, "Known", "rita", datetime(2025, 1, 1), "1", "", "warning", None)
    assert life(answer, Finding("code", severity, "column", "", evidence={"level": level}), "2", DAY).state == state
