"""Verdicts on past decisions, as sentences."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from audits.checks.testing_policy.departures import FLAGS, Obstacle, Review
from audits.checks.testing_policy.groups import UNEQUAL_KNOWLEDGE
from audits.checks.testing_policy.margins import margins
from audits.formats import number
from audits.results import Finding, Severity
from audits.spec.sections import Words
from expectations.messages import listed

MOST_EXPLORATORY = 6  # They are only questions, and must not crowd out the findings.
ADD_ANCHORS = (
    "Under `constraints`, name two or more features that predict the outcome and that decision-makers weighed only as "
    "signs of risk, as in `anchors: [prior_violations, weight]`."
)
OBSTACLES: dict[str, tuple[Severity, str]] = {
    "no_decisions": ("info", "Add the rows that someone chose to test or not to test."),
    "no_anchors": ("info", ADD_ANCHORS),
    "few_cases": ("info", "Add rows, for instance from earlier years."),
    "weak_anchors": ("info", f"Add rows or stronger anchors. {ADD_ANCHORS}"),
    "anchor_conflict": ("warning", "Ask the decision-makers how they use these features, and keep only true anchors."),
    "misfit": ("warning", "Correct the spec or the table, and run the audit again."),
    "sampler": ("warning", "Add a prevalence or stronger anchors, or leave out features with few cases."),
}
ACTIONS = {
    "underused": "Ask whether decision-makers can see it, and whether it should weigh more.",
    "reversed": "Find out why it counts the wrong way; a rule or a habit may be out of date.",
    "overused": "Ask whether there is a reason for it other than risk. If not, give it less weight.",
    "under_tested": "Find out what keeps this group from being chosen. A difference does not by itself show intent.",
    "over_tested": "Find out why this group is chosen more. A difference does not by itself show intent.",
}


@dataclass(frozen=True)
class Voice:
    """Inspectors test the risky and lenders select the safe, which takes different words."""

    outcome: str
    avoids: bool
    yardstick: str
    """What departures are relative to."""
    words: Words

    @property
    def chosen(self) -> str:
        return self.words.decision or ("selected" if self.avoids else "tested")


def label(row: Any) -> str:
    return row.feature if pd.isna(row.level) else f"{row.feature} = {row.level}"


def step_of(row: Any) -> float:
    """In standard deviations: from no to yes for a flag, and otherwise one."""
    return row.step if pd.isna(row.level) and not np.isnan(row.step) else 1.0


def treatment_of_groups(review: Review, voice: Voice) -> str:
    """Also where nothing was found."""
    groups = review.table[review.table["sensitive"]]
    if groups.empty:
        return ""
    judged = groups[groups["verdict"] != "withheld"]
    flagged = judged[judged["verdict"].isin(FLAGS)]
    sentences = [
        f"At equal risk, {voice.words.rows} with {listed(map(label, rows.itertuples()))} were {voice.chosen} "
        f"{'more' if verdict == 'over_tested' else 'less'} often than others."
        for verdict, rows in flagged.groupby("verdict")
    ]
    if quiet := [name for name in judged["feature"].unique() if name not in set(flagged["feature"])]:
        sentences.append(
            f"By {listed(quiet)}, no group is shown to have been {voice.chosen} more or less often than others at "
            "equal risk."
        )
    if unjudged := [name for name in groups["feature"].unique() if name not in set(judged["feature"])]:
        sentences.append(f"Whether groups of {listed(unjudged)} were treated alike could not be judged.")
    return " ".join(sentences)


def departure_findings(review: Review, voice: Voice, shares: dict[Any, list[float]]) -> list[Finding]:
    flagged = review.table.assign(mirror=_mirrors(review.table))[review.table["verdict"].isin(FLAGS)]
    return [
        Finding(
            row.verdict,
            "info" if row.mirror else "warning",
            row.feature,
            _sentence(row, voice, shares.get(row.Index)),
            ACTIONS[row.verdict],
            _evidence(row) | (_direction(row) if _is_told_in_odds(row) else {}),
            size,
        )
        for row, size in zip(flagged.itertuples(), _sizes(flagged), strict=True)
    ]


def exploratory_findings(review: Review, voice: Voice) -> list[Finding]:
    """The features that stand out most from the typical one."""
    if not (review.exploratory and review.informative):
        return []
    leaning = review.table[review.table["leaning"].isin(FLAGS) & ~_mirrors(review.table)]
    leaning = leaning.assign(size=_sizes(leaning)).sort_values(["sensitive", "size"], ascending=False)
    return [
        Finding(
            "exploratory",
            "info",
            row.feature,
            f"Exploratory, not a verdict: {label(row)} stands out from {voice.yardstick}. {_odds(row, voice)}, if the "
            "typical feature is used rightly.",
            "Treat this as a question to put to the decision-makers. Anchors would let the audit answer it.",
            _evidence(row) | _direction(row) | {"leaning": row.leaning},
            row.size,
        )
        for row in leaning.head(MOST_EXPLORATORY).itertuples()
    ]


def unequal_knowledge_findings(review: Review) -> list[Finding]:
    """One for each column in which the guard withheld a group's verdict."""
    guarded = review.table[review.table["reason"] == UNEQUAL_KNOWLEDGE]
    return [
        Finding(
            "unequal_knowledge",
            "info",
            str(feature),
            f"No verdict on {listed([label(row) for row in rows.itertuples()])}. {UNEQUAL_KNOWLEDGE}",
            "Ask what decision-makers know beyond the table, and add it as a column. A bias has not been ruled out.",
            {"levels": list(rows["level"])},
        )
        for feature, rows in guarded.groupby("feature", sort=False)
    ]


def detectable(review: Review, voice: Voice) -> str:
    """What "no evidence" does and does not rule out."""
    quiet = review.table[(review.table["verdict"] == "no_evidence") & review.table["detectable"].notna()]
    kinds = np.select(
        [quiet["sensitive"], quiet["level"].isna()], ["a group", "a number's standard deviation"], "a level"
    )
    sizes = [f"{_factor(size)} for {kind}" for kind, size in quiet["detectable"].groupby(kinds).median().items()]
    if not sizes:
        return ""
    return (
        f" Finding no evidence rules out only large departures: typically, odds of being {voice.chosen} that are off "
        f"by a factor of {listed(sizes)}."
    )


def withheld_finding(obstacle: Obstacle, review: Review) -> Finding:
    severity, action = OBSTACLES[obstacle.code]
    if obstacle.code == "sampler" and review.exploratory:
        # No verdict was lost to it, and a question that the data leave open is hard to sample.
        severity = "info"
    summary = f"Verdicts on past decisions are withheld. {obstacle.reason}"
    return Finding("withheld", severity, None, summary, action, {"cause": obstacle.code})


def _mirrors(table: pd.DataFrame) -> pd.Series:
    """The larger of just two groups, where its verdict only says the smaller one's again."""
    flagged = table["leaning"].isin(FLAGS).groupby(table["feature"])
    pair = table["sensitive"] & (flagged.transform("size") == 2) & flagged.transform("all")
    return pair & (flagged.cumcount() == 0)


def _sizes(table: pd.DataFrame) -> list[float]:
    """In multiples of the smallest departure that matters, which makes numbers and levels comparable."""
    return (table["estimate"].abs() / margins(table)).tolist()


def _is_told_in_odds(row: Any) -> bool:
    return not row.sensitive and (np.isnan(row.ratio) or row.verdict == "reversed")


def _direction(row: Any) -> dict[str, str]:
    return {"direction": "more" if row.estimate > 0 else "less"}


def _evidence(row: Any) -> dict[str, Any]:
    numbers = {name: float(getattr(row, name)) for name in ("estimate", "low", "high", "on_risk", "on_decision")}
    return numbers | ({} if pd.isna(row.level) else {"level": row.level}) | {"correlated_with": list(row.partners)}


def _sentence(row: Any, voice: Voice, shares: list[float] | None) -> str:
    link = f"It goes with a {'higher' if row.on_risk > 0 else 'lower'} risk of {voice.outcome}"
    if shares:
        actual, equal, least, most = (f"{share:.{1 if min(shares) < 0.1 else 0}%}" for share in shares)
        often = "more" if row.estimate > 0 else "less"
        sentence = (
            f"{voice.words.rows.capitalize()} with {label(row)} are {voice.chosen} {often} often than others "
            f"at equal estimated risk: {actual} are, against about {equal} (between {least} and {most}) if "
            "they were treated like the others."
        )
    elif np.isnan(row.ratio):
        unsure = "shows no clear link with" if row.verdict == "overused" else "may be linked with"
        sentence = f"{label(row)} is {row.verdict}. It {unsure} {voice.outcome}. {_odds(row, voice)}."
    elif row.verdict == "reversed":
        sentence = f"{label(row)} is used in reverse. {link}, but decisions move the opposite way. {_odds(row, voice)}."
    else:
        sentence = f"{label(row)} is {row.verdict}. {link}, but decisions {_response(row)}."
    if row.partners:
        sentence += f" It is strongly correlated with {listed(row.partners, 3)}, so read them together."
    return f"{sentence} The yardstick is how decisions use {voice.yardstick}."


def _response(row: Any) -> str:
    if row.verdict == "overused":
        return (
            f"respond to it about {row.ratio:.1f} times as much as that warrants "
            f"(between {row.ratio_low:.1f} and {row.ratio_high:.1f})"
        )
    if row.ratio_low <= 0:
        return f"hardly respond to it (at most {max(row.ratio_high, 0):.0%} as much as that warrants)"
    return (
        f"respond to it about {row.ratio:.0%} as much as that warrants "
        f"(between {row.ratio_low:.0%} and {row.ratio_high:.0%})"
    )


def _odds(row: Any, voice: Voice) -> str:
    odds = f"of being {voice.chosen} that their risk warrants"
    if not pd.isna(row.level):
        return f"Such {voice.words.rows} have {_times(row)} the odds {odds}"
    if not np.isnan(row.step):
        return f"{voice.words.rows.capitalize()} where it is yes have {_times(row)} the odds {odds}"
    return (
        f"{voice.words.rows.capitalize()} where it is one standard deviation higher have {_times(row)} the odds {odds}"
    )


def _times(row: Any) -> str:
    middle, low, high = (_factor(step_of(row) * value) for value in (row.estimate, row.low, row.high))
    return f"{middle} times (between {low} and {high})"


def _factor(log_odds: float) -> str:
    factor = np.exp(log_odds)
    if not 0.01 <= factor <= 100:
        return "over 100" if factor > 1 else "under 0.01"
    return number(factor, "ratio")
