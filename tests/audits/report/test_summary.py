import numpy as np
import pandas as pd
import pytest

from audits.evidence import Promotion
from audits.formats import cell, clipped
from audits.report.summary import headline, merge
from audits.scorers import Candidate
from flows.commands.terminal import summary
from tests.support.audits import audit_of, finding, section


def test_two_hundred_columns_make_one_warning_led_by_the_largest():
    moved = [finding("shift", "moved", subject=f"c{number}", size=number) for number in range(200)]
    brief = headline(audit_of(section("shift", *moved)))
    (merged,) = brief.findings
    assert merged.summary == moved[-1].summary
    assert merged.also == "Also found for c198, c197, c196, c195 and 195 more."
    assert brief.conclusion == "1 warning needs attention, about the data."


def test_columns_that_a_check_has_merged_already_are_counted():
    rest = finding("shift", subject="b", size=1, evidence={"columns": list("bcdefghij")})
    (merged,) = headline(audit_of(section("shift", finding("shift", subject="a", size=2), rest))).findings
    assert merged.also == "Also found for b, c, d, e and 5 more."


def test_critical_findings_lead_and_then_those_about_decisions():
    brief = headline(
        audit_of(
            section("shift", finding("shift")),
            section("policy", *(finding("policy", code) for code in "abcde"), question="decisions"),
            section("promotion", finding("promotion", severity="critical"), question="models"),
        )
    )
    assert [merged.check for merged in brief.findings] == ["promotion", "policy", "policy", "policy"]
    assert (brief.mark, brief.more) == ("critical", 3)
    assert "1 critical finding and 6 warnings" in brief.conclusion


def test_one_check_cannot_crowd_out_the_others():
    policy = section("policy", *(finding("policy", code) for code in "abcde"), question="decisions")
    assert headline(audit_of(section("shift", finding("shift")), policy)).findings[-1].check == "shift"


def test_a_note_can_answer_a_question_but_raises_no_alarm():
    brief = headline(audit_of(section("crossliers", finding("crossliers", severity="info"), question="records")))
    assert (brief.mark, brief.findings, len(brief.notes)) == ("clear", (), 1)


def test_a_crash_of_the_contract_check_is_not_blamed_on_the_data():
    crashed = section("contract", finding("contract", "failed", "critical"), status="failed")
    assert "broke" not in headline(audit_of(crashed, stopped=True)).conclusion


@pytest.mark.parametrize(
    ("value", "style", "text"),
    [
        (0.4486, "percent", "44.9%"),
        (0.0001, "percent", "<0.1%"),
        (0.9999, "percent", ">99.9%"),
        (-0.0, "percent", "0.0%"),
        (np.int64(12345), "count", "12,345"),
        (-0.256, "decimal", "−0.26"),
        (0.002, "decimal", "0.002"),
        (-4.5e-17, "decimal", "0.00"),
        (0.000032, "decimal", "0.000032"),
        (2.34, "ratio", "2.3"),
        (0.81234, "auc", "0.812"),
        (np.nan, "auc", "–"),
        (pd.NA, None, "–"),
        (np.True_, None, "yes"),
        (2021.0, None, "2021"),
        (2**62 + 1, None, str(2**62 + 1)),
        ("007", "count", "007"),
        (pd.Timestamp("2024-03-04"), None, "4 March 2024"),
    ],
)
def test_cells(value, style, text):
    assert cell(value, style) == text


def test_long_names_keep_both_ends():
    assert clipped("answer_to_question_17", 9) == "answ…n_17"


def test_a_model_that_chooses_unevenly_leads_the_notes_on_the_first_screen():
    notes = finding("trade_off", "proxies", "info"), finding("trade_off", "uneven_selection", "info")
    queue = section("crossliers", finding("crossliers", "crossliers", "info"), question="records")
    shown = headline(audit_of(section("trade_off", *notes, question="models"), queue)).notes
    assert [group.findings[0].code for group in shown] == ["uneven_selection", "crossliers"]


def test_an_all_clear_in_the_terminal_tells_of_withheld_verdicts_and_unsettled_outcomes():
    shift = section("shift", finding("shift", "outcome_rate", "info"), finding("shift", "expected_auc", "info"))
    policy = section("testing_policy", finding("testing_policy", "withheld", "info"), question="decisions")
    text = summary(audit_of(shift, policy))
    assert "outcome_rate" in text and "withheld" in text and "expected_auc" not in text


def test_opposite_directions_are_never_merged():
    ways = {"a": "less", "b": "more", "c": "less"}
    merged = merge(finding("policy", subject=name, evidence={"direction": way}) for name, way in ways.items())
    assert [group.also for group in merged] == ["Also found for c.", ""]


def test_no_number_of_warnings_hides_that_a_new_champion_chooses_unevenly():
    policy = section("policy", *(finding("policy", code) for code in "abcde"), question="decisions")
    uneven = section("trade_off", finding("trade_off", "uneven_selection", "info"), question="models")
    model = Candidate("boosted", "Boosted trees", "", None, None, {}, {})
    brief = headline(audit_of(policy, uneven, candidates=(model,), promotion=Promotion("boosted", True, "")))
    assert [group.check for group in brief.notes] == ["trade_off"]
