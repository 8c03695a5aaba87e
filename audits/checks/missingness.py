"""Do the gaps fall at random, what do they depend on, and do they predict the outcome?"""

from string import ascii_uppercase

import numpy as np
import pandas as pd

from audits.data.records import Records
from audits.evidence import Evidence
from audits.false_alarms import SHARES
from audits.formats import percent, points
from audits.merging import at_most
from audits.results import Figure, Finding, Listing, Result
from expectations.messages import counted, listed, shown
from expectations.missingness.little import littles_test
from expectations.missingness.permutation import Dependence, McarTest, mcar_test
from expectations.reading.table import ColumnRule
from expectations.shares import MIN_SIZE, Contrast, compare_shares
from riskmodels.metrics.ranking import cluster_codes

MOST_WORK = 1e8  # Rows times columns times columns with gaps, to which the permutation test's time is proportional.
FEWEST_ROWS_SAMPLED = 2000  # However wide the table, lest the sample show nothing.
LITTLE_ROWS, LITTLE_COLUMNS = 3000, 40  # Little's test is only quoted for comparison, so it gets little time.
MOST_PATTERNS, MOST_COLUMNS_DRAWN = 12, 20  # What one figure can label legibly.


def check(evidence: Evidence) -> Result:
    records = evidence.records
    columns = records.describing
    gaps = records.frame[columns].isna()
    gaps = gaps[gaps.sum().loc[lambda count: count > 0].sort_values(ascending=False, kind="stable").index]
    if gaps.columns.empty:
        return Result("No column in use has gaps. An outcome that is unknown for want of a test is not counted as one.")

    context = _context(records, columns)
    sample = records.sample(max(FEWEST_ROWS_SAMPLED, int(MOST_WORK / context.shape[1] / gaps.shape[1])))
    test = mcar_test(context.iloc[sample], groups=records.entities_of(sample), random_state=records.spec.seed)
    causes: dict[str, list[Dependence]] = {name: [] for name in gaps}
    for dependence in test.dependences:
        if (
            dependence.column in causes
            and dependence.p_value <= SHARES["missingness"]
            and abs(dependence.size) >= MIN_SIZE
        ):
            causes[dependence.column].append(dependence)
    outcomes = _outcome_by_gap(records, gaps)
    informative = [
        name for name, contrast in outcomes.items() if contrast.stands_out(SHARES["missingness"] / len(outcomes))
    ]

    findings = [
        *(_informative(name, outcomes[name], records.mean(gaps[name]), records) for name in informative),
        *(_dependent(found, records.mean(gaps[name]), records) for name, found in causes.items() if found),
        _mechanism(test, records.frame[columns].iloc[records.sample(LITTLE_ROWS)]),
    ]
    tested_on = min(len(sample), len(context) if records.entities is None else len(set(records.entities[sample])))
    return Result(
        lead=_lead(records, gaps, test, informative, tested_on),
        findings=at_most(findings),
        exhibits=(_by_column(records, gaps, causes, outcomes, informative), _patterns(gaps)),
        assumptions=(
            "Whether a value is missing because of what it would have been cannot be told from the data, so finding "
            "no dependence does not prove that gaps are random.",
        ),
        omitted=() if outcomes else ("Whether gaps predict the outcome needs known outcomes: `columns.outcome`.",),
        unsought=() if outcomes else ("informative_gaps",),
    )


def _context(records: Records, columns: list[str]) -> pd.DataFrame:
    """What gaps may depend on. The outcome has a test of its own, on the rows where it is known."""
    roles = records.roles
    context = records.frame[[*columns, *filter(None, [roles.time])]]
    return context.assign(**{roles.decision: records.tested.astype(float)}) if roles.decision else context


def _outcome_by_gap(records: Records, gaps: pd.DataFrame) -> dict[str, Contrast]:
    """The outcome rate where each column is filled, and where it is empty."""
    observed = records.observed
    if not observed.any():
        return {}
    case, clusters = records.outcome[observed] == 1, cluster_codes(records.entities_of(observed))
    weight = records.weights_of(observed)
    return {name: compare_shares(case, gaps[name].to_numpy()[observed], clusters, weight=weight) for name in gaps}


def _informative(name: str, contrast: Contrast, share: float, records: Records) -> Finding:
    among = " among the tested" if records.roles.decision else ""
    return Finding(
        "informative_gaps",
        "warning",
        name,
        f'Gaps in column "{name}" ({percent(share)} of rows) predict the outcome. The outcome rate{among} is '
        f"{percent(contrast.second)} where the column is empty and {percent(contrast.first)} where it is filled "
        f"({points(contrast)}).",
        "Do not drop these rows or fill them with an average. Find out why the value is left out: a model that learns "
        "from the gap goes wrong if that habit changes.",
        {
            "direction": "higher" if contrast.second > contrast.first else "lower",
            "missing_share": float(share),
            "rate_when_empty": contrast.second,
            "rate_when_filled": contrast.first,
            "margin": contrast.margin,
            "p_value": contrast.p_value,
        },
        contrast.size * float(np.sqrt(share * (1 - share))),
    )


def _dependent(causes: list[Dependence], share: float, records: Records) -> Finding:
    name, clearest = causes[0].column, causes[0]
    where = _where(clearest, records.table.rules[clearest.on])
    others = f" They also depend on {listed((cause.on for cause in causes[1:]), 4)}." if causes[1:] else ""
    return Finding(
        "gaps_depend",
        "info",
        name,
        f'Gaps in column "{name}" ({percent(share)} of rows) are clearly {where}.{others}',
        "Any analysis of the complete rows alone will under-represent those rows.",
        {"missing_share": float(share), "depends_on": [cause.on for cause in causes], "p_value": clearest.p_value},
        abs(clearest.size) * float(np.sqrt(share * (1 - share))),
    )


def _where(cause: Dependence, rule: ColumnRule) -> str:
    more = cause.size > 0
    match cause.through:
        case "rank" if rule.type == "flag" or rule.yes_no:
            return f'more common where "{cause.on}" is {"yes" if more else "no"}'
        case "rank" if rule.type == "time":
            return f'more common where "{cause.on}" is {"later" if more else "earlier"}'
        case "rank":
            return f'more common where "{cause.on}" is {"higher" if more else "lower"}'
        case "spread":
            return f'more common where "{cause.on}" is {"very high or very low" if more else "middling"}'
    return f'{"more" if more else "less"} common where "{cause.on}" is "{shown(cause.level)}"'


def _mechanism(test: McarTest, sample: pd.DataFrame) -> Finding:
    evidence: dict[str, object] = {"p_value": test.p_value}
    dependent = test.p_value <= SHARES["missingness"]
    conclusion = (
        "Gaps do not fall at random: rows with gaps differ from the others"
        if dependent
        else "Rows with gaps look like the others: there is no evidence against gaps falling completely at random"
    )
    summary = f"{conclusion} ({_p_value(test.p_value)})."
    if sample.shape[1] <= LITTLE_COLUMNS and (little := littles_test(sample)).df:
        evidence["little"] = {"statistic": little.statistic, "df": little.df, "p_value": little.p_value}
        summary += (
            f" For comparison, Little's test, which raises more false alarms, gives {_p_value(little.p_value)} on "
            f"{len(sample):,} rows."
        )
    return Finding("not_mcar" if dependent else "no_evidence_against_mcar", "info", None, summary, evidence=evidence)


def _p_value(p_value: float) -> str:
    return "p ≤ 0.001" if p_value <= 0.001 else f"p = {p_value:.2g}"


def _lead(records: Records, gaps: pd.DataFrame, test: McarTest, informative: list[str], tested_on: int) -> str:
    lead = f"{percent(records.mean(gaps.any(axis=1)))} of rows have a gap, in {counted(gaps.shape[1], 'column')}. "
    lead += (
        "The gaps depend on other columns"
        if test.p_value <= SHARES["missingness"]
        else "Nothing shows them to depend on others"
    )
    lead += f" (tested on a sample of {tested_on:,} rows)." if tested_on < len(gaps) else "."
    return lead + (f" Gaps in {listed(informative)} predict the outcome." if informative else "")


def _by_column(
    records: Records,
    gaps: pd.DataFrame,
    causes: dict[str, list[Dependence]],
    outcomes: dict[str, Contrast],
    informative: list[str],
) -> Listing:
    rows = pd.DataFrame({"Column": gaps.columns, "Empty": np.average(gaps, axis=0, weights=records.weights)})
    rows["Gaps depend on"] = [listed((cause.on for cause in causes[name]), 4) or "no evidence" for name in gaps]
    if outcomes:
        rows["Outcome if empty"] = [outcomes[name].second for name in gaps]
        rows["Outcome if filled"] = [outcomes[name].first for name in gaps]
        rows["Predicts the outcome"] = ["yes" if name in informative else "no evidence" for name in gaps]
    shares = [name for name in ("Empty", "Outcome if empty", "Outcome if filled") if name in rows]
    return Listing("Gaps by column", rows, formats=dict.fromkeys(shares, "percent"), folded=len(rows) > 15)


def _patterns(gaps: pd.DataFrame) -> Figure:
    drawn = gaps.iloc[:, :MOST_COLUMNS_DRAWN]
    counts = pd.Series(drawn.to_numpy() @ (1 << np.arange(drawn.shape[1]))).value_counts().sort_index()
    commonest = counts.sort_values(ascending=False, kind="stable")[:MOST_PATTERNS]
    cells = [
        (name, f"Pattern {letter}: {counted(rows, 'row')}", float(pattern >> place & 1))
        for letter, (pattern, rows) in zip(ascii_uppercase, commonest.items(), strict=False)
        for place, name in enumerate(drawn)
    ]
    caption = f"A dark cell is a gap. These patterns cover {percent(commonest.sum() / len(gaps))} of rows"
    caption += f", in the {drawn.shape[1]} columns with the most gaps." if drawn.shape[1] < gaps.shape[1] else "."
    return Figure("grid", "Patterns of gaps", pd.DataFrame(cells, columns=["x", "y", "value"]), caption)
