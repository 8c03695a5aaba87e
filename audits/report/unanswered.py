"""What the spec asks about and the audit did not answer. Any of it rules out an all-clear."""

from audits.audit import Audit
from audits.catalogue import PLUGIN
from audits.results import Section
from audits.spec import Spec


def unanswered(audit: Audit) -> dict[str, tuple[str, ...]]:
    """The reasons, by check. One that crashed is a critical finding already."""
    asked = _asked(audit.evidence.records.spec)
    return {section.check: reasons for section in audit.sections if (reasons := _reasons(section, asked))}


def _reasons(section: Section, asked: dict[str, object]) -> tuple[str, ...]:
    if section.status == "skipped" and asked.get(section.check):
        return (section.reason,)
    return section.result.unanswered


def _asked(spec: Spec) -> dict[str, object]:
    """For each check that can be skipped, the lines of the spec that call for it."""
    columns = spec.columns
    return {
        **{PLUGIN + name: True for name in spec.plugins},
        "shift": columns.time or spec.shift.reference,
        "testing_policy": columns.decision,
        "examiners": columns.examiner,
        "promotion": spec.asks_for_model,
        "monitoring": spec.model or (spec.monitor.min_auc and not spec.asks_for_model),
        "behaviour": spec.model or spec.constraints.monotone,
        "follow_up": columns.follow_up,
        "fairness": (spec.model or columns.score) and (columns.sensitive or spec.fairness.within),
        "trade_off": spec.fairness.max_sensitive_auc or (columns.sensitive and spec.asks_for_model),
        "stability": spec.shift.stable and spec.asks_for_model,
        "crossliers": columns.category,
    }
