"""The PSI of each column and score, beside the check's own result. Evidently is slow to import, so only `run` asks."""

from dataclasses import dataclass, replace

import pandas as pd

from audits.checks.shift import Shifted
from audits.data.comparison import comparison_of
from audits.evidence import Evidence
from audits.results import Listing, Section
from expectations.messages import counted
from expectations.shift.drift_report import BINS, drift_report
from riskmodels.encoding import FEWEST_ROWS_TO_NAME

PAGE = "evidently.html"
TITLE = "Population stability index (PSI)"
RISK = "The champion's risk"
MOST_ROWS = 20_000  # A side. Chance then adds about 0.001 to a PSI.
MOST_COLUMNS = 100  # Each is a chart of its own, which costs time here and in the browser.


@dataclass(frozen=True)
class Described:
    shift: Section
    """With the table of PSI."""
    page: str


def describe(evidence: Evidence, shift: Section[Shifted], run_id: str) -> Described | None:
    """None where nothing was compared."""
    if shift.output is None:
        return None
    comparison, spec, champion = comparison_of(evidence), evidence.records.spec, evidence.history.champion
    moved, scores = set(shift.output.moved), [evidence.records.roles.score]
    names = sorted(comparison.columns, key=lambda name: (name not in scores, name not in moved))[:MOST_COLUMNS]
    reference, current = comparison.reference.frame[names], comparison.current.frame[names]
    if champion and "champion_scores" not in shift.result.unsought and champion.risk is not None:
        reference = reference.assign(**{RISK: champion.reference_risk})[[RISK, *names]]
        current = current.assign(**{RISK: champion.risk[comparison.current.rows]})
        scores.append(RISK)
        moved |= {RISK for finding in shift.result.findings if finding.code == "champion_scores"}
    if reference.columns.empty:
        return None
    reference, current = (
        side.sample(min(len(side), MOST_ROWS), random_state=spec.seed) for side in (reference, current)
    )
    report = drift_report(
        reference, current, title=f"Shift in {spec.name}", preface=f"Audit {run_id}. {shift.result.lead}"
    )

    rows = sorted(report.psi.items(), key=lambda row: (row[0] not in scores, -row[1]))
    table = pd.DataFrame(rows, columns=["Column", "PSI"])
    table["Found to have moved"] = ["yes" if name in moved else "no" for name, _ in rows]
    # Without shift, the PSI is a chi-squared on one less than its bins, times this.
    by_chance = (BINS - 1) * (1 / len(reference) + 1 / len(current))
    caption = (
        f"Computed by Evidently on {len(reference):,} reference and {counted(len(current), 'current row')}, over the "
        "reference's deciles or the levels, with gaps as one more. By custom 0.1 is a moderate change and 0.25 a large "
        f"one; chance alone gives about {by_chance:.3f} here. The PSI raises no finding: the last column is the "
        "result of this check's own tests."
    )
    if len(names) < len(comparison.columns):
        caption += f" These are {len(names)} of the {len(comparison.columns):,} columns, those that moved first."
    if RISK in scores and comparison.against_training:
        caption += " A model is surer of its training rows than of others, which adds to the PSI of its risk."
    # The PSI of a handful of rows tells which levels they have.
    few = min(len(reference), len(current)) < FEWEST_ROWS_TO_NAME
    listing = Listing(TITLE, table, caption, {"PSI": "auc"}, holds_rows=few, folded=len(table) > 25, page=PAGE)
    result = replace(shift.result, exhibits=(*shift.result.exhibits, listing))
    return Described(replace(shift, result=result), report.page)
