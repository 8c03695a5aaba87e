"""Which records should an inspector look at? Those whose values do not fit what they declare."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from audits.checks.crossliers.queue import build_queue, shortlist
from audits.data.corrections import as_hex, attach, corrections
from audits.data.fingerprints import doubted_column, evidence_columns
from audits.data.records import Records
from audits.evidence import Evidence
from audits.formats import number
from audits.results import Figure, Finding, Guide, Listing, Result, Skip
from expectations.messages import counted, listed
from expectations.reading.parsing.flags import meaning
from riskmodels.crossliers import Crossliers, UnusableCategory
from riskmodels.crossliers.assessment import RARE_WITNESSES
from riskmodels.encoding import FEWEST_ROWS_TO_NAME
from riskmodels.metrics.diagnostics import rate_estimate

MOST_LEVELS_DRAWN = 12  # Each takes two lines of the figure.
MIDDLE, MIDDLE_HALF = [0.05, 0.5, 0.95], [0.25, 0.5, 0.75]
ROWS_LISTED = 10  # The report shows what leads look like; the site and the CSV file hold them all.
JUDGEMENTS_A_BAND = 10  # With fewer, a hit rate's interval spans nearly everything.
MOST_BANDS = 5  # Enough to show where the hit rate drops.


@dataclass(frozen=True, kw_only=True)
class Leads(Result):
    queue: pd.DataFrame


def check(evidence: Evidence) -> Leads:
    records, judgements = evidence.records, evidence.history.judgements
    found, attached = _find(records), attach(records, judgements)
    which = shortlist(found, attached["position"].to_numpy())
    queue, main = build_queue(records, found, which), _main_finding(records, found, len(which))
    vague = _vague_levels(found)
    findings, exhibits = [main, *_level_findings(records, found, queue, vague)], _scores_by_level(found, queue)
    if not (settled := _settled(records, judgements, attached)).empty:
        findings.append(_hit_rate(records, settled, attached))
        exhibits.append(_hit_rate_by_score(settled, vague))
    if not queue.empty:
        exhibits.append(_top_of(queue, vague))
    assumptions = [
        "A high score is a lead, not an accusation: an honest record can be unusual.",
        "Most records are right. A falsehood that all similar records share looks normal.",
        f'The queue is only as good as the features are at predicting "{doubted_column(records)}": {_skill(found)}.',
    ]
    unanswered = (main.summary,) if found.assessment.weak and records.roles.category else ()
    return Leads(
        main.summary,
        tuple(findings),
        tuple(exhibits),
        tuple(assumptions),
        _omitted(records),
        unanswered=unanswered,
        queue=queue,
    )


def _find(records: Records) -> Crossliers:
    column, features = doubted_column(records), evidence_columns(records)
    if column is None:
        raise Skip("There is nothing to doubt. Add `category: COLUMN` or `outcome: COLUMN` under `columns`.")
    if not features:
        raise Skip(f'No feature is left by which to judge "{column}". List some under `columns.features`.')
    declared = records.frame[column] if records.roles.category else _outcome_in_words(records)
    try:
        return Crossliers.find(records.frame[features], declared, groups=records.units, random_state=records.spec.seed)
    except UnusableCategory as error:
        raise Skip(f'"{column}" cannot be judged. {error} Check `category` and `entity` under `columns`.') from None


def _outcome_in_words(records: Records) -> pd.Series:
    """As the spec spells it, since "yes" tells an inspector little where the file says "Failed", or even "No"."""
    positive = records.roles.positive.get(records.roles.outcome or "", "yes")
    words = {1: "yes", 0: "no"} if meaning(positive) == "yes" else {1: positive, 0: f"not {positive}"}
    return pd.Series(records.outcome, index=records.frame.index).map(words)


def _main_finding(records: Records, found: Crossliers, queued: int) -> Finding:
    column, rows, auc = doubted_column(records), len(found.positions), found.assessment.overall_auc
    evidence = {"rows": rows, "queued": queued, "auc": auc.value, "auc_low": auc.low, "auc_high": auc.high}
    if found.assessment.weak:
        summary = f'The features predict "{column}" too poorly for the queue to mean anything ({_skill(found)}).'
        action = f'Do not act on this queue. Add features that bear on "{column}", or more rows.'
        return Finding("weak_predictor", "info", column, summary, action, evidence)
    which = f'whose "{column}" ' + ("fits their other values least" if records.roles.category else "is most surprising")
    summary = (
        f"The queue holds the {queued:,} of {rows:,} records {which}. "
        "Every table has such records, so they are leads, not accusations."
    )
    action = "Work through the queue from the top, with `riskscope review` or crossliers.csv."
    if not queued:
        summary, action = f'Of {rows:,} records, none that is still to be judged stands out for its "{column}".', ""
    return Finding("crossliers" if records.roles.category else "surprising", "info", column, summary, action, evidence)


def _skill(found: Crossliers) -> str:
    auc = found.assessment.overall_auc
    return f"AUC {auc.value:.2f}, about {auc.low:.2f} to {auc.high:.2f}, where 0.5 is chance"


def _vague_levels(found: Crossliers) -> list[str]:
    """Levels that cannot be recognised although others can. Their records score high, true or false: weak leads."""
    assessment = found.assessment
    vague = assessment.vague & (assessment.rows.witnesses >= RARE_WITNESSES)
    return [] if assessment.weak else [found.levels[level] for level in np.flatnonzero(vague)]


def _level_findings(records: Records, found: Crossliers, queue: pd.DataFrame, vague: list[str]) -> list[Finding]:
    assessment, column, findings = found.assessment, records.roles.category, []
    rare = assessment.rows.witnesses < RARE_WITNESSES
    if column and rare.any():
        levels, rows = int(rare.sum()), int(rare[assessment.rows.labels].sum())
        summary = (
            f'"{column}" has {counted(levels, "level")} ({counted(rows, "row")}) too rare to judge a record by. '
            "Any of their records in the queue are marked as rare, not as inconsistent."
        )
        action = "Look for misspelt levels, and merge small levels that belong together."
        findings.append(Finding("rare_levels", "info", column, summary, action, {"levels": levels, "rows": rows}))
    if column and vague:
        summary = (
            f'Records that declare {listed(vague)} as their "{column}" look much like all others, '
            "so they score high whether true or false. The queue marks them as weak leads, "
            f"and holds {queue['declared'].isin(vague).sum():,}."
        )
        action = (
            "Check a few: such a level is a catch-all, or not told by these features, or often false. "
            "If those are right, filter the queue by the other categories."
        )
        findings.append(Finding("vague_levels", "info", column, summary, action, {"levels": vague}))
    return findings


def _scores_by_level(found: Crossliers, queue: pd.DataFrame) -> list[Figure | Listing]:
    """The levels with the most records in the queue, leaving out those so rare that they would show single records."""
    rows = found.assessment.rows
    everyone = pd.Series(found.assessment.directed).groupby(np.array(found.levels, dtype=object)[rows.labels])
    queued = queue["score"].astype(float).groupby(queue["declared"])
    counts = queued.size().reindex(found.levels, fill_value=0)[rows.witnesses >= RARE_WITNESSES]
    points = []
    for level, count in counts.nlargest(MOST_LEVELS_DRAWN).items():
        name = f"{level} ({count:,} queued)"
        points.append((name, "Its records: median and middle 90%", *everyone.get_group(level).quantile(MIDDLE)))
        if count >= FEWEST_ROWS_TO_NAME:
            scores = queued.get_group(level).quantile(MIDDLE_HALF)
            points.append((name, "Those queued: median and middle half", *scores))
    # Rounded, since a quantile is some record's own score.
    frame = pd.DataFrame(points, columns=["y", "series", "low", "x", "high"]).round(1)
    caption = "Records that fit their level score far below zero."
    if len(counts) > MOST_LEVELS_DRAWN:
        caption += f" Of {len(found.levels):,} levels, these have the most records in the queue."
    guide = Guide("x", 0, label="Fits no better than the records least like the level")
    return [Figure("intervals", "Scores by category", frame, caption, "Score in bits", guides=(guide,))]


def _top_of(queue: pd.DataFrame, vague: list[str]) -> Listing:
    headings = {"row": "Row", "id": "Id", "score": "Score", "reasons": "Why"}
    weak_last = queue.sort_values("declared", key=lambda declared: declared.isin(vague), kind="stable")
    top = weak_last.head(ROWS_LISTED)[list(headings)].dropna(axis=1, how="all").rename(columns=headings)
    caption = "crossliers.csv and the review app hold the whole queue."
    if vague:
        caption += " Here, weak leads come after all others."
    return Listing("The top of the queue", top, caption, {"Score": "decimal"}, holds_rows=True)


def _settled(records: Records, judgements: pd.DataFrame, attached: pd.DataFrame) -> pd.DataFrame:
    """The judgements other than unsure, each with the `unit` of its row; its own key where the row has gone."""
    units = attached[["key"]].assign(unit=as_hex(records.units[attached["position"]])).drop_duplicates("key")
    # A record that was judged again after its values changed counts once. Today's rows may share an id, though.
    overtaken = judgements["key"].duplicated(keep="last") & ~judgements["fingerprint"].isin(attached["fingerprint"])
    settled = judgements[~overtaken & (judgements["answer"] != "unsure")]
    return settled.assign(unit=settled["key"].map(units.set_index("key")["unit"]).fillna(settled["key"]))


def _confirmed(settled: pd.DataFrame) -> dict[str, float]:
    hits = (settled["answer"] == "confirmed").to_numpy(dtype=bool)
    rate = rate_estimate(hits, groups=settled["unit"])
    return {"judged": len(hits), "confirmed": int(hits.sum()), "rate": rate.value, "low": rate.low, "high": rate.high}


def _hit_rate(records: Records, settled: pd.DataFrame, attached: pd.DataFrame) -> Finding:
    hits, applied = _confirmed(settled), len(corrections(records, attached))
    summary = (
        f"People confirmed {hits['confirmed']:,} of the {counted(len(settled), 'record')} that they settled "
        f"({hits['rate']:.0%}, between {hits['low']:.0%} and {hits['high']:.0%}). These came from the top of the "
        f"queue, so this is no error rate for the table. Their verdicts correct {counted(applied, 'training label')}."
    )
    action = "Stop working down the queue where the hit rate no longer repays the work."
    return Finding("hit_rate", "info", doubted_column(records), summary, action, hits | {"corrected": applied})


def _hit_rate_by_score(settled: pd.DataFrame, vague: list[str]) -> Figure:
    """Weak leads have a band of their own, or a catch-all level would make the top of the queue look worthless."""
    weak = settled["declared"].isin(vague)
    scores = settled["score"][~weak].astype(float)
    count = int(np.clip(len(scores) // JUDGEMENTS_A_BAND, 1, MOST_BANDS))
    named = [
        (f"About {number(band['score'].min(), 'count')} to {number(band['score'].max(), 'count')} bits", band)
        for _, band in settled[~weak].groupby(np.ceil(scores.rank(ascending=False, pct=True) * count))
    ]
    if weak.any():
        named.append(("Weak leads, at any score", settled[weak]))
    bands = [{"y": f"{name} ({len(band):,} judged)", **_confirmed(band)} for name, band in named]
    frame = pd.DataFrame(bands).rename(columns={"rate": "x"})[["y", "x", "low", "high"]]
    caption = "With 95% intervals, by the score that a record had when it was judged. Unsure verdicts are left out."
    return Figure("intervals", "Hit rate by score", frame, caption, "Confirmed as wrong", x_format="percent")


def _omitted(records: Records) -> tuple[str, ...]:
    column = records.roles.category
    if column is None:
        return ("No declaration was doubted, only outcomes were ranked. Add `category: COLUMN` under `columns`.",)
    gaps = int(records.frame[column].isna().sum())
    return (f'"{column}" is empty in {counted(gaps, "row")}, which therefore have no score.',) if gaps else ()
