"""Says why the champion changed or stayed, and whether the one in use is still fit to run."""

from collections.abc import Iterator

from audits.evidence import ModelEvidence
from audits.results import Finding, Result
from audits.training.promotion import barred_features, breaks_limit
from audits.training.samples import require_training


def check(evidence: ModelEvidence) -> Result:
    if evidence.history.champion is None:
        require_training(evidence.records)
    return Result(
        evidence.promotion.reason,
        tuple(_findings(evidence, replaced=evidence.promotion.promote)),
        assumptions=(
            "One challenger is picked on validation rows and tested once on held-out rows, one-sided at 5%. "
            "The test assumes that future records resemble the held-out ones.",
        ),
    )


def _findings(evidence: ModelEvidence, *, replaced: bool) -> Iterator[Finding]:
    records, incumbent = evidence.records, evidence.incumbent
    action = (
        "This run replaced it. Review the decisions that it made."
        if replaced
        else "It is still in use. Stop acting on its scores until a challenger takes over."
    )
    if incumbent and breaks_limit(records, incumbent):
        limit, value, low = (
            records.spec.fairness.max_sensitive_auc,
            incumbent.metrics["sensitive_auc"],
            incumbent.metrics["sensitive_auc_low"],
        )
        yield Finding(
            "champion_breaks_limit",
            "critical",
            None,
            f"The champion now tells groups apart more than the limit allows: its sensitive AUC is {value:.3f} "
            f"(at least {low:.3f}), against a limit of {limit:g}.",
            action,
            {"sensitive_auc": value, "low": low, "limit": limit},
            size=value - 0.5,
        )
    # A leakage check that crashed sets every column aside, which says nothing against the champion.
    for name in barred_features(evidence) if records.features else ():
        leak = name in records.leaks
        yield Finding(
            "champion_reads_barred_column",
            "critical" if leak else "warning",
            name,
            f"The champion reads {name}, which {'now counts as a leak' if leak else 'is no longer a feature'}.",
            action,
        )
    if evidence.promotion.waiting:
        summary = "A challenger passed its test and waits for a person to promote it."
        yield Finding("promotion_waiting", "info", None, summary, "Read its model card, then run `riskscope promote`.")
