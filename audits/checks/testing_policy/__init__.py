"""What past decisions got wrong: features and groups that they weighed more or less than the risk warrants."""

from typing import TYPE_CHECKING

import numpy as np

from audits.checks.testing_policy import consequences, departures, figures, words
from audits.checks.testing_policy.departures import FLAGS, Review
from audits.checks.testing_policy.words import Voice
from audits.evidence import DecisionEvidence
from audits.results import Result, combined
from expectations.messages import counted, listed

if TYPE_CHECKING:
    from riskmodels import SelectiveRiskModel


def check(evidence: DecisionEvidence) -> Result:
    records, model = evidence.records, evidence.selection
    review = departures.review(model)
    withheld = tuple(words.withheld_finding(obstacle, review) for obstacle in review.obstacles)
    reasons = " ".join(obstacle.reason for obstacle in review.obstacles)
    no_verdicts = Result(unsought=FLAGS, unanswered=(f"Every verdict is withheld. {reasons}",)) if reasons else Result()
    if not model.decided_.any():
        return combined(withheld[0].summary, Result(findings=withheld), no_verdicts)
    yardstick = "the typical feature" if review.exploratory else listed(model.anchors_)
    voice = Voice(records.spec.outcome_name, review.response < 0, yardstick, records.spec.words)
    flagged = words.departure_findings(review, voice, consequences.group_shares(records, model, review))
    guarded = tuple(words.unequal_knowledge_findings(review))
    verdicts = (
        *flagged,
        *guarded,
        *words.exploratory_findings(review, voice),
        *withheld,
    )
    pictures = [
        *(figures.forest(review, voice) if review.informative else ()),
        *figures.risk_curves(records, model, review, voice),
        *figures.rates_by_group(records, model, voice),
    ]
    return combined(
        f"{_direction(review, voice)} {_answer(review, voice)} {words.treatment_of_groups(review, voice)}".strip(),
        Result(findings=verdicts, exhibits=tuple(pictures), assumptions=_assumptions(model, review, voice)),
        Result(technical=_computation(model), unanswered=tuple(finding.summary for finding in guarded)),
        no_verdicts,
        consequences.gain(records, model, review, voice),
        consequences.prevalence_sensitivity(records, model, review, voice),
        consequences.anchor_check(model, review),
        consequences.extrapolation(model, voice),
    )


def _direction(review: Review, voice: Voice) -> str:
    if np.isnan(review.response):
        return f"The data do not show whether past decisions sought {voice.outcome} or avoided it."
    verb = "avoid" if voice.avoids else "seek"
    return (
        f"Past decisions {f'appear to {verb}' if review.obstacles else verb} {voice.outcome}: riskier "
        f"{voice.words.rows} were {voice.chosen} {'less' if voice.avoids else 'more'} often."
    )


def _answer(review: Review, voice: Voice) -> str:
    if review.exploratory and review.informative:
        return (
            "The audit can show which features and groups sway decisions more or less than the typical feature does, "
            "given their link with the outcome. It cannot conclude that any is misused or treated unfairly, because "
            f"the typical feature may itself be misused. {review.obstacles[0].reason}"
        )
    if review.obstacles:
        return " ".join(["Verdicts are withheld.", *(obstacle.reason for obstacle in review.obstacles)])
    table = review.table[~review.table["anchor"]]
    if table.empty:
        return "Every feature is an anchor, which leaves none to compare with them."
    flagged, judged = table["verdict"].isin(FLAGS).sum(), (table["verdict"] != "withheld").sum()
    answer = (
        f"Relative to {voice.yardstick}, they clearly depart from the risk in {flagged or 'none'} of "
        f"{counted(judged, 'comparison')} of features and groups."
    )
    unjudged = f" Another {len(table) - judged} could not be judged." if judged < len(table) else ""
    return answer + unjudged + words.detectable(review, voice)


def _assumptions(model: SelectiveRiskModel, review: Review, voice: Voice) -> tuple[str, ...]:
    stated = [
        f"Decisions are judged only as a way to {'avoid' if voice.avoids else 'find'} {voice.outcome}. Cost, harm, law "
        "or the subject's own choice can justify a departure.",
        "What decision-makers saw beyond the table is one quantity, unrelated to the features, that moved decisions "
        "only through risk. Each feature multiplies the odds by a factor of its own.",
    ]
    if review.leeway > 1:
        stated.append(
            "Features also interact in these decisions, so verdicts allow the response to any of them to be off by "
            f"a factor of {review.leeway:.1f}."
        )
    if model.anchors_:
        stated.append(f"The anchors ({listed(model.anchors_)}) moved decisions only through risk.")
    if model.prevalence_:
        share = " to ".join(dict.fromkeys(f"{bound:.1%}" for bound in model.prevalence_))
        source = "as the spec says" if model.prevalence else "as the rows chosen at random show"
        stated.append(f"Among all rows, {share} have {voice.outcome}, {source}.")
    if model.decision_only_:
        stated.append(f"{listed(model.decision_only_)} moved decisions but not the risk.")
    stated += [f"{copy} follows from {listed(kept)}, so it is left out." for copy, kept in model.duplicates_.items()]
    if model.clustered_:
        stated.append("Intervals allow for rows of one entity being alike.")
    return tuple(stated)


def _computation(model: SelectiveRiskModel) -> tuple[str, ...]:
    numbers = model.diagnostics_
    if model.method_ == "nuts":
        method = f"NUTS, with R-hat {numbers['r_hat']:.3f} and {counted(int(numbers['divergences']), 'divergence')}"
    else:
        method = f"Laplace's method and importance sampling, with k-hat {numbers['k_hat']:.2f}"
    return (
        f"The model was fitted to all rows by {method}; its draws are worth {numbers['ess']:,.0f} independent ones.",
        *model.doubts_,
        "Departures are estimated in log-odds, as findings.json gives them. The report shows them as odds ratios.",
    )
