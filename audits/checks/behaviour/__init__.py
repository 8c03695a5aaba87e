"""How a model answers when its inputs are changed. These tests need no outcome, so selective labels cannot mislead."""

from collections.abc import Callable

from audits.checks.behaviour.monotone import monotone
from audits.checks.behaviour.sensitive import sensitive
from audits.checks.behaviour.small_changes import repeated, small_changes
from audits.evidence import ModelEvidence
from audits.probing import Probe
from audits.results import Result, Skip, combined
from audits.user_model import ModelError, ModelTimeout

TESTS: dict[str, tuple[str, Callable[[Probe], Result]]] = {
    "not_repeatable": ("the same rows again", repeated),
    "reads_sensitive": ("rows with another sensitive value", sensitive),
    "not_monotone": ("rows with other values under `constraints.monotone`", monotone),
    "unstable": ("rows with slightly other numbers", small_changes),
}
ASSUMPTION = (
    "Each test changes a sample of real rows, using values from other rows. What a model does only for rare rows, or "
    "beyond the table's values, can be missed."
)


def check(evidence: ModelEvidence) -> Result:
    models = [each for each in (*evidence.existing, evidence.in_use or evidence.challenger) if each and each.model]
    if not models:
        raise Skip("These tests must call a model, which a column of scores cannot stand in for. Add `model`.")
    probes = [Probe(evidence.records, model) for model in models]
    return combined(
        "", *(_tested(probe, code) for probe in probes for code in TESTS), Result(assumptions=(ASSUMPTION,))
    )


def _tested(probe: Probe, code: str) -> Result:
    asked, test = TESTS[code]
    try:
        return test(probe)
    except ModelError as error:
        # Its message may quote a cell.
        what = "timed out" if isinstance(error, ModelTimeout) else "failed or gave no score"
        return Result(unsought=(code,), unanswered=(f"{probe.scorer.called} {what} on {asked}.",))
