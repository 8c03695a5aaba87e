"""Whether like rows fare differently with some examiners. They are people, so only one table, of rows, names them."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from audits.data.examiners import FEWEST_ROWS, MOST_EXAMINERS, Examiners, compare_examiners
from audits.data.records import Records
from audits.evidence import Evidence
from audits.false_alarms import SHARES
from audits.formats import percent
from audits.results import Figure, Finding, Format, Guide, Listing, Result, Skip, combined
from expectations.messages import counted
from riskmodels.metrics.ranking import Z_95

CODE = "examiner_effect"
MOST_DRAWN = 30  # The highest and the lowest half of these. More would fill a page.
BLURRED = float(np.log(2) / Z_95)  # With a larger error, an examiner with twice the odds would pass for average.
MOSTLY_NAMED = 0.9
"""Of the untested, against the tested. Where fewer name an examiner, having one would pass for being tested."""


def check(evidence: Evidence) -> Result:
    records = evidence.records
    roles, everyone = records.roles, np.ones(len(records.frame), dtype=bool)
    if roles.examiner is None:
        raise Skip("No column says who recorded the outcome. If one does, add `examiner: COLUMN` under `columns`.")
    named, untested = records.frame[roles.examiner].notna().to_numpy(), records.decision == 0
    decides = untested.any() and named[untested].mean() >= MOSTLY_NAMED * named[records.tested].mean()
    decisions = np.where(records.random, np.nan, records.decision)
    on_outcome = compare_examiners(records, records.outcome, everyone)
    on_decision = compare_examiners(records, decisions, named) if decides else None
    outcomes, tests = _table(records, on_outcome, records.outcome), _table(records, on_decision, decisions)
    if on_outcome is None and on_decision is None:
        raise Skip(f"It needs two examiners with {FEWEST_ROWS} rows each, and enough outcomes of both kinds.")
    # By rank, since the order of their names or of their workloads would tell an insider who is who.
    ranked = outcomes.index.append(tests.index).unique()
    labels = pd.Series([f"Examiner {place}" for place in range(1, len(ranked) + 1)], ranked)
    outcomes, tests = outcomes.assign(y=labels), tests.assign(y=labels)
    parts = [_on_outcomes(records, on_outcome, outcomes) if on_outcome else _no_outcomes(records)]
    if on_decision:
        parts.append(_on_decisions(records, on_decision, tests))
    elif untested.any():
        parts.append(
            Result(omitted=("How examiners differ in whom they test needs an examiner on untested rows too.",))
        )
    return combined("", *parts, Result(exhibits=(_key(labels, outcomes, tests),)), _left_out(records, len(ranked)))


def _table(records: Records, examiners: Examiners | None, happened: np.ndarray) -> pd.DataFrame:
    """By name, the highest first: the `plain` rate, and `x`, the rate if the examiner had seen all rows."""
    if examiners is None:
        return pd.DataFrame(columns=["n", "plain", "x"], dtype=float)
    model, count = examiners.model, len(examiners.names)
    rows = (examiners.code >= 0) & ~np.isnan(happened)
    code, weight = examiners.code[rows], records.weights_of(rows)
    cases = np.bincount(code, happened[rows] * (1 if weight is None else weight))
    reach = ndtri(1 - 0.025 / count) * model.errors_  # Simultaneous, since it singles people out.
    least, most = model.rate_at(model.effects_ - reach), model.rate_at(model.effects_ + reach)
    columns = {
        "n": np.bincount(code),
        "plain": cases / np.bincount(code, weight),
        "x": model.rate_at(model.effects_),
        "low": model.rate_at(model.effects_ - Z_95 * model.errors_),
        "high": model.rate_at(model.effects_ + Z_95 * model.errors_),
        "flagged": _differ(examiners) & ((least > _average(examiners)) | (most < _average(examiners))),
    }
    return pd.DataFrame(columns, examiners.names).sort_values("x", ascending=False)


def _average(examiners: Examiners) -> float:
    return float(examiners.model.shares_ @ examiners.model.rate_at(examiners.model.effects_))


def _differ(examiners: Examiners) -> bool:
    return examiners.model.p_value_ <= SHARES["examiners"]


def _no_outcomes(records: Records) -> Result:
    if records.roles.outcome is None:
        return Result(omitted=("What examiners find needs an `outcome` under `columns`.",), unsought=(CODE,))
    return Result(unsought=(CODE,), unanswered=("Too few outcomes are known to compare what examiners find.",))


def _on_outcomes(records: Records, examiners: Examiners, table: pd.DataFrame) -> Result:
    outcome, model = records.spec.outcome_name, examiners.model
    exhibits = (_figure(examiners, table, "What each examiner would find on the same rows", f"Share with {outcome}"),)
    assumptions = (
        "Examiners are compared on rows that are alike in the table. If some were sent where the table does not show "
        "the risk, that passes for their effect.",
    )
    if not _differ(examiners):
        lead = f"On like rows, the {len(table)} examiners do not clearly differ in how often they record {outcome}."
        if model.resolution_ <= BLURRED:
            return Result(lead, exhibits=exhibits, assumptions=assumptions)
        why = "Examiners saw too few rows like each other's to show even twice the odds of an outcome."
        return Result(f"{lead} {why}", (), exhibits, assumptions, unsought=(CODE,), unanswered=(why,))
    summary = f"Like rows get other outcomes from some examiners ({records.roles.examiner}). "
    summary += _range(table, f"record {outcome} in")
    if (records.decision == 0).any():
        summary += " An examiner who picks better whom to test would also find more."
    action = "Have examiners judge some of the same cases, and agree on a standard. This does not show who is right."
    evidence = {"examiners": len(table), "highest": table["x"].iloc[0], "lowest": table["x"].iloc[-1]}
    evidence |= {"spread": model.spread_, "p_value": model.p_value_}
    finding = Finding(CODE, "warning", records.roles.examiner, summary, action, evidence, model.spread_)
    lead = "The outcome depends on who records it."
    if records.spec.asks_for_model:
        lead += " Candidates give the risk averaged over examiners, so they get no credit for foreseeing who will come."
    return Result(lead, (finding,), exhibits, assumptions)


def _on_decisions(records: Records, examiners: Examiners, table: pd.DataFrame) -> Result:
    decision = records.roles.decision
    exhibits = (_figure(examiners, table, "How often each examiner would choose the same rows", f"Share {decision}"),)
    if not _differ(examiners):
        return Result("They do not clearly differ in how often they choose like rows.", exhibits=exhibits)
    summary = f"Examiners ({records.roles.examiner}) differ in whom they choose ({decision}). {_range(table, 'choose')}"
    evidence = {"examiners": len(table), "highest": table["x"].iloc[0], "lowest": table["x"].iloc[-1]}
    note = Finding("examiner_decisions", "info", records.roles.examiner, summary, "", evidence, examiners.model.spread_)
    return Result(findings=(note,), exhibits=exhibits)


def _range(table: pd.DataFrame, verb: str) -> str:
    highest, lowest = table.iloc[0], table.iloc[-1]
    return (
        f"Given the same rows, {highest['y']} would {verb} {percent(highest['x'])} of them, and {lowest['y']} "
        f"only {percent(lowest['x'])}."
    )


def _figure(examiners: Examiners, table: pd.DataFrame, title: str, label: str) -> Figure:
    caption = "Lines are 95% intervals. Examiners with few rows are drawn towards the average."
    if len(table) > MOST_DRAWN:
        caption += f" These are the highest and the lowest of {len(table)}."
        table = pd.concat([table.head(MOST_DRAWN // 2), table.tail(MOST_DRAWN // 2)])
    average = Guide("x", _average(examiners), label="All examiners")
    frame = table[["y", "x", "low", "high", "flagged"]].reset_index(drop=True)
    return Figure("intervals", title, frame, caption, label, x_format="percent", guides=(average,))


def _key(labels: pd.Series, outcomes: pd.DataFrame, tests: pd.DataFrame) -> Listing:
    counts = {"Decisions": tests["n"], "Known outcomes": outcomes["n"]}
    rates = {"Chosen": tests["plain"], "Chosen, like rows": tests["x"]}
    rates |= {"Found": outcomes["plain"], "Found, like rows": outcomes["x"]}
    frame = pd.DataFrame({"Number": labels, "Name": labels.index.astype(str)} | counts | rates, labels.index)
    caption = "Only this table names them. The numbers go by rank, so they can change from run to run."
    frame = frame.dropna(axis=1, how="all").reset_index(drop=True)
    formats: dict[str, Format] = {name: "count" if name in counts else "percent" for name in counts | rates}
    return Listing("Who the examiners are", frame, caption, formats, holds_rows=True, folded=len(frame) > MOST_DRAWN)


def _left_out(records: Records, compared: int) -> Result:
    if not (others := records.frame[records.roles.examiner].nunique() - compared):
        return Result()
    why = f"who have under {FEWEST_ROWS} rows or are not among the {MOST_EXAMINERS} busiest"
    return Result(omitted=(f"Not compared: {counted(others, 'examiner')}, {why}.",))
