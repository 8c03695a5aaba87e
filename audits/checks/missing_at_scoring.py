"""How each model's AUC on held-out rows falls as values go missing at scoring time."""

import numpy as np
import pandas as pd

from audits.data.records import Records
from audits.evidence import ModelEvidence
from audits.formats import with_interval
from audits.measures import critical_t, has_both_outcomes
from audits.results import Figure, Finding, Listing, Result, Skip
from audits.scorers import Scorer, rows_for
from audits.training.samples import require_training
from audits.user_model import ModelError, ModelTimeout
from riskmodels.metrics.ranking import auc, auc_difference

SHARES = (0.0, 0.1, 0.2, 0.4, 0.6)
JUDGED_SHARE = 0.4  # Heavy enough for models to differ, and still seen in real tables.
MAX_ROWS_PER_OUTCOME = 2000  # They give an AUC to about 0.015, and a paired loss more finely.
MAX_CELLS_PER_OUTCOME = 100_000  # Every model scores them at every share, which takes time on a wide table.
MIN_LEAD = 0.01  # Nobody would change models for less AUC.

Risks = dict[str, dict[float, np.ndarray]]
"""By model and by the share of values removed."""


def check(evidence: ModelEvidence) -> Result:
    records = evidence.records
    if not records.model:
        require_training(records)
    known = records.held_out & records.observed
    if not (evidence.candidates or records.model) or not has_both_outcomes(records, known):
        raise Skip("No candidate was fitted, or too few held-out rows have the outcome to compare any.")
    rows = _sample(records, known)
    models: list[Scorer] = [m for m in evidence.compared if m.model and not np.isnan(m.risk[rows]).any()]
    risks, refusals = _risks(records, models, rows)
    if not (models := [model for model in models if model.name in risks]):
        return Result(refusals[0].summary, refusals)
    y, weight = records.outcome[rows], records.weights_of(rows)
    aucs = pd.DataFrame(
        [[auc(y, risk, weight) for risk in risks[model.name].values()] for model in models], columns=SHARES
    )
    aucs.index = pd.Index([model.title for model in models], name="Model")
    preferred = (*evidence.existing, evidence.in_use, evidence.challenger, models[aucs[0.0].argmax()])
    focus = next(model for model in preferred if model and model.name in risks)
    sampled = f"a sample of {len(rows):,} of the {known.sum():,}" if len(rows) < known.sum() else f"the {len(rows):,}"
    lead = (
        f"With {JUDGED_SHARE:.0%} of the values removed from {sampled} held-out records with a known outcome, the "
        f"best AUC is {aucs[JUDGED_SHARE].max():.3f} ({aucs[JUDGED_SHARE].idxmax().lower()}). "
        f"With none removed it is {aucs[0.0].max():.3f} ({aucs[0.0].idxmax().lower()})."
    )
    assumption = (
        "Values were removed at random, on top of the gaps that the records have. Losing one important column "
        "altogether, or values being withheld on purpose, can cost more."
    )
    return Result(lead, (_finding(focus, models, risks, records, rows), *refusals), _exhibits(aucs), (assumption,))


def _sample(records: Records, known: np.ndarray) -> np.ndarray:
    """Rows of each outcome apart: the AUC ignores their proportions, and rare cases are then all kept."""
    size = min(MAX_ROWS_PER_OUTCOME, MAX_CELLS_PER_OUTCOME // max(len(records.features), 1))
    if records.model:
        size = min(size, rows_for(records, "gaps", calls=2 * (len(SHARES) - 1)))
    return np.concatenate([records.sample(size, known & (records.outcome == outcome)) for outcome in (0, 1)])


def _risks(records: Records, models: list[Scorer], rows: np.ndarray) -> tuple[Risks, tuple[Finding, ...]]:
    """All models lose the same values, and what is lost at one share stays lost at the next."""
    # A function may be given the id or the time, which never go missing.
    names = sorted({name for model in models for name in model.reads} & {*records.describing, *records.features})
    draws = pd.DataFrame(np.random.default_rng(records.spec.seed).random((len(rows), len(names))), rows, names)
    risks, refusals = {}, []
    for model in models:
        table = model.inputs(records).iloc[rows]
        own = draws.reindex(columns=table.columns, fill_value=1.0)
        try:
            risks[model.name] = {s: model.predict(table.mask(own < s)) if s else model.risk[rows] for s in SHARES}
        except ModelTimeout:
            raise
        except ModelError:
            summary = f"{model.title} fails, or gives no score, when values are missing that this table has filled."
            action = "Make sure that a record with a gap never reaches it, or give it an imputer."
            refusals.append(Finding("fails_on_gaps", "info", None, summary, action, {"model": model.name}))
    return risks, tuple(refusals)


def _finding(focus: Scorer, models: list[Scorer], risks: Risks, records: Records, rows: np.ndarray) -> Finding:
    y, groups, weight = records.outcome[rows], records.entities_of(rows), records.weights_of(rows)
    whole, holed = risks[focus.name][0.0], risks[focus.name][JUDGED_SHARE]
    loss = auc_difference(y, whole, holed, groups=groups, weight=weight)
    summary = (
        f"If {JUDGED_SHARE:.0%} of the values go missing, the AUC of {focus.title.lower()} goes from "
        f"{auc(y, whole, weight):.3f} to {auc(y, holed, weight):.3f}, "
        f"a loss of {with_interval(loss.value, loss.low, loss.high, 'auc')}."
    )
    action = "Watch the share of gaps in the records that are scored."
    evidence = {"model": focus.name, "share": JUDGED_SHARE, "loss": loss.value, "low": loss.low, "high": loss.high}
    rival = max(models, key=lambda model: auc(y, risks[model.name][JUDGED_SHARE], weight))
    lead = auc_difference(y, risks[rival.name][JUDGED_SHARE], holed, groups=groups, weight=weight)
    # The rival was picked as the best of several, so its lead must survive that many comparisons.
    if lead.value > MIN_LEAD and lead.value > critical_t(records, rows, 0.025 / len(models)) * lead.error:
        summary += f" {rival.title} would then do better, by between {lead.low:.3f} and {lead.high:.3f}."
        action = f"If the records to be scored often have that many gaps, consider {rival.title.lower()}."
        evidence["better"] = rival.name
    return Finding("loss_from_gaps", "info", None, summary, action, evidence)


def _exhibits(aucs: pd.DataFrame) -> tuple[Figure, Listing]:
    figure = Figure(
        "lines",
        "AUC as values go missing",
        aucs.rename_axis("series").reset_index().melt("series", var_name="x", value_name="y").astype({"x": float}),
        "Every model lost the same values. A flatter line means a model that copes better.",
        "Share of values removed",
        "AUC",
        "percent",
        "auc",
    )
    table = aucs.rename(columns=lambda share: f"{share:.0%} removed")
    return figure, Listing("AUC by share removed", table.reset_index(), "", dict.fromkeys(table, "auc"), folded=True)
