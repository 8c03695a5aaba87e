"""Validation where it is hardest: among the untested, against outcomes learned later. They never train anything."""

import numpy as np
import pandas as pd

from audits.data.records import Records
from audits.evidence import ModelEvidence
from audits.results import Figure, Guide, Listing, Result, Skip
from audits.scorers import Candidate
from riskmodels.metrics.diagnostics import MIN_CASES, calibration
from riskmodels.metrics.ranking import auc_estimate


def check(evidence: ModelEvidence) -> Result:
    records = evidence.records
    if not (records.roles.follow_up and records.roles.decision):
        raise Skip(
            "No outcomes were learned later for untested rows. If some were, add `follow_up: COLUMN` under `columns`."
        )
    later = records.frame[records.roles.follow_up].to_numpy()
    rows = ~records.tested & ~records.pending & ~np.isnan(later)
    if min(np.sum(later[rows] == 1), np.sum(later[rows] == 0)) < MIN_CASES:
        raise Skip(f"Fewer than {MIN_CASES} untested rows have the later outcome, or lack it: too few to judge.")
    risks = {model.title: _risk(records, model, rows) for model in evidence.candidates}
    risks |= {each.title: each.risk[rows] for each in evidence.existing if not np.isnan(each.risk[rows]).any()}
    points = {each.title for each in evidence.existing if not each.is_probability}
    if set(risks) <= points:
        raise Skip("No candidate was fitted, so there is nothing to validate.")
    outcome, entities, weight = later[rows], records.entities_of(rows), records.weights_of(rows)
    table = pd.DataFrame([_summary(title, risk, outcome, entities, weight) for title, risk in risks.items()])
    table.loc[table["Model"].isin(points), "Expected"] = np.nan
    curves = pd.concat(
        calibration(outcome, risks[title], groups=entities, weight=weight).assign(series=title)
        for title in [title for title in risks if title not in points][:2]
    )
    first = table[~table["Model"].isin(points)].iloc[0]
    name = f"The {first['Model'].lower().removeprefix('the ')}"
    return Result(
        f"Among {rows.sum():,} untested records with a later outcome, {first['Found later']:.1%} had it. "
        f"{name} expected {first['Expected']:.1%} and ranks them with an AUC of {first['AUC']:.3f}.",
        exhibits=(
            Listing(
                "Among the untested",
                table,
                formats={"AUC": "auc", "From": "auc", "To": "auc", "Expected": "percent", "Found later": "percent"},
            ),
            Figure(
                "lines",
                "Calibration among the untested",
                curves.rename(columns={"score": "x", "rate": "y"}),
                "On the diagonal, predicted risk matches what was found later. Bands are 95% intervals.",
                "Predicted risk",
                "Found later",
                "percent",
                "percent",
                (Guide("diagonal"),),
            ),
        ),
        assumptions=(
            "The untested rows with a later outcome are typical of all untested rows, and it is the same outcome.",
        ),
    )


def _risk(records: Records, candidate: Candidate, rows: np.ndarray) -> np.ndarray:
    """No fit saw these outcomes, so fitting rows count too. The selection model also knows that they went untested."""
    given = {"decision": np.zeros(rows.sum())} if candidate.name == "selective" else {}
    return candidate.model.predict_proba(records.frame[rows], **given)[:, 1]


def _summary(
    title: str, risk: np.ndarray, outcome: np.ndarray, entities: np.ndarray | None, weight: np.ndarray | None
) -> dict[str, object]:
    auc = auc_estimate(outcome, risk, groups=entities, weight=weight)
    return {
        "Model": title,
        "AUC": auc.value,
        "From": auc.low,
        "To": auc.high,
        "Expected": np.average(risk, weights=weight),
        "Found later": np.average(outcome, weights=weight),
    }
