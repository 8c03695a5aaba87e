"""Says why the champion changed or stayed, and whether the one in use is still fit to run."""

from collections.abc import Iterator

from audits.data.periods import counted_in, period_name
from audits.evidence import ModelEvidence
from audits.results import Finding, Result
from audits.scorers import existing_scorer
from audits.training.backtest import lead_is_new
from audits.training.limit import breach, too_small_to_judge
from audits.training.promotion import barred_features
from audits.training.samples import require_training
from expectations.messages import listed


def check(evidence: ModelEvidence) -> Result:
    records, promotion = evidence.records, evidence.promotion
    if evidence.history.champion is None:
        require_training(records)
    unanswered = None
    if not promotion.tested:
        unanswered = f"No challenger was tested. {promotion.reason}"
    elif not (promotion.promote or promotion.waiting or evidence.history.champion or existing_scorer(records)):
        unanswered = f"No model is fit to be used. {promotion.reason}"
    return Result(
        " ".join(filter(None, [promotion.reason, _why(evidence), _barred(evidence), _recent(evidence)])),
        (*_on_champion(evidence), *_on_challenger(evidence)),
        assumptions=(
            "One challenger is picked on validation rows and tested once on held-out rows, one-sided at 5%. "
            "The test assumes that future records resemble the held-out ones.",
        ),
        omitted=tuple(filter(None, [too_small_to_judge(records)])),
        unanswered=(unanswered,) if unanswered and records.spec.asks_for_model else (),
    )


def _why(evidence: ModelEvidence) -> str:
    """What ruled out each candidate that was free to compete."""
    ruled_out: dict[str, list[str]] = {}
    for each in evidence.candidates:
        if not each.barred and (reason := evidence.promotion.passed_over.get(each.name)):
            ruled_out.setdefault(reason, []).append(each.title.lower())
    if not ruled_out:
        return ""
    reasons = "; ".join(f"{listed(titles, most=12)}, for {reason}" for reason, titles in ruled_out.items())
    return f"The challenger was picked before that test, on separate validation rows. Passed over: {reasons}."


def _barred(evidence: ModelEvidence) -> str:
    unsound = listed(each.title.lower() for each in evidence.candidates if each.barred and not each.breaks)
    unruly = listed(each.title.lower() for each in evidence.candidates if each.breaks)
    reasons = (
        unsound and f"The selection model failed its diagnostics, which bars what rests on it: {unsound}.",
        unruly and f"Not eligible, for breaking `constraints.monotone`: {unruly}.",
    )
    return " ".join(filter(None, reasons))


def _recent(evidence: ModelEvidence) -> str:
    change = next((candidate.change for candidate in evidence.candidates if candidate.change), None)
    if change is None:
        return ""
    return (
        f"The link between the features and the outcome has changed {'suddenly' if change.sudden else 'slowly'}, so "
        f"candidates were also fitted on the rows from {period_name(change.since, counted_in(evidence.records))} on."
    )


def _on_challenger(evidence: ModelEvidence) -> Iterator[Finding]:
    promotion = evidence.promotion
    if trial := lead_is_new(evidence):
        yield Finding(
            "lead_is_new",
            "warning",
            None,
            f"The new champion learned something that only the new rows show. {trial.in_words}. That is right if a "
            "column has become more telling, and wrong if it is now filled in after the outcome.",
            "Read its main drivers in the model card. If one is not known beforehand, use `riskscope rollback`.",
            {"earlier_lead": trial.lead.value},
            -trial.lead.value,
        )
    if promotion.doubts:
        yield Finding(
            "challenger_held",
            "warning",
            None,
            " ".join(["A challenger won its test, but is held.", *(doubt.text for doubt in promotion.doubts)]),
            "If the data is at fault, mend it and run again. If it is right, use `riskscope promote` with your reason.",
            {"doubts": [doubt.code for doubt in promotion.doubts]},
        )
    elif promotion.waiting:
        summary = "A challenger passed its test and waits for a person to promote it."
        action = "Read its model card. Then rule on the run in the site, or run `riskscope promote`."
        yield Finding("promotion_waiting", "info", None, summary, action)


def _on_champion(evidence: ModelEvidence) -> Iterator[Finding]:
    records, incumbent = evidence.records, evidence.incumbent
    action = (
        "This run replaced it. Review the decisions that it made."
        if evidence.promotion.promote
        else "It is still in use. Stop acting on its scores until a challenger takes over."
    )
    if evidence.history.champion and incumbent is None:
        summary = "The champion could not score these rows, so nothing is known of how it does on them."
        advice = "Compare the columns with those that it was fitted on. `riskscope score` on this data names the cause."
        yield Finding("champion_cannot_score", "critical", None, summary, advice)
    if incumbent and (gaps := breach(records, incumbent)):
        limit, value, low = records.spec.fairness.max_sensitive_auc, gaps.sensitive_auc, gaps.low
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
