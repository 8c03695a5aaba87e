"""Development against validation data: whether a model ranks the rows that it was built on better than new ones."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from audits.data.records import Records
from audits.evidence import ModelEvidence
from audits.false_alarms import SHARES
from audits.formats import with_interval
from audits.results import Figure, Finding, Result, Skip, combined
from audits.scorers import Candidate, Existing, Scorer, existing_score, rows_for
from expectations.digests import digests
from expectations.messages import listed
from riskmodels.metrics.monitoring import FEWEST_OF_EACH, Tally
from riskmodels.metrics.ranking import Estimate

MOST_ROWS = 10_000  # They give an AUC to about 0.005.
SMALLEST_GAP = 0.05  # In a large table any gap is beyond chance, so it must also be this wide.
USUAL_OPTIMISM = 0.2
"""Of the pairs that a regularised model misranks on new rows, the share that it may get right on its own."""
LOOKALIKES = 0.1  # If more of a table's rows equal another of its own, those of a new table match them by chance.
NO_REFERENCE = "To test for overfitting, name the rows on which it was developed under `shift.reference`."
ASSUMPTION = "Where only some rows were tested, both tables are compared as if they had chosen their tests alike."


@dataclass(frozen=True)
class Scored:
    records: Records
    rows: np.ndarray
    risk: np.ndarray

    @property
    def tally(self) -> Tally:
        records, rows = self.records, self.rows
        period = np.zeros(len(rows), dtype=int)
        return Tally.of(period, self.risk, records.outcome[rows], records.entities_of(rows), records.weights_of(rows))


def check(evidence: ModelEvidence) -> Result:
    if evidence.records.roles.outcome is None:
        raise Skip("There is no outcome by which to judge a model. Add `outcome: COLUMN` under `columns`.")
    models = [model for model in (*evidence.existing, evidence.in_use or evidence.challenger) if model]
    if not models:
        raise Skip("No model was fitted, and the spec names no `model` or `score`.")
    parts, points = [], []
    for model in models:
        try:
            developed, validated = _aucs(evidence, model)
        except Skip as skip:
            why = (f"{model.called} was not compared with its development data. {skip}",)
            asked = isinstance(model, Existing) and model.model and evidence.records.spec.shift.reference
            parts.append(Result(unsought=("overfit",), unanswered=why) if asked else Result(omitted=why))
            continue
        parts.append(_verdict(model, developed, validated))
        points += [(model.title, "Development", developed), (model.title, "Validation", validated)]
    frame = pd.DataFrame({"y": y, "series": s, "x": a.value, "low": a.low, "high": a.high} for y, s, a in points)
    caption = "Every fitted model does somewhat better on the rows that it learned from. Lines are 95% intervals."
    figure = Figure("intervals", "AUC in development and in validation", frame, caption, "AUC", x_format="auc")
    assumptions = () if evidence.records.tested.all() else (ASSUMPTION,)
    return combined("", *parts, Result(exhibits=(figure,), assumptions=assumptions))


def _aucs(evidence: ModelEvidence, model: Scorer) -> tuple[Estimate, Estimate]:
    records = evidence.records
    usable = ~np.isnan(model.risk) & ~records.pending
    if isinstance(model, Candidate) and model is not evidence.incumbent:
        development, usable = _scored(records, model, records.fitting), usable & records.held_out
    else:
        before = _reference(evidence, model)
        development = _scored(before, model, ~before.pending)
        usable &= ~_repeated(records, before)
    rows = np.flatnonzero(usable)
    if len(rows) and len(development.rows):
        then, now = development.tally, Scored(records, rows, model.risk[rows]).tally
        if not np.isnan((aucs := (then.auc(like=now), now.auc(like=then)))[0].value + aucs[1].value):
            return aucs
    raise Skip(
        f"That takes {FEWEST_OF_EACH} rows with the outcome and as many without, both in the development data and "
        "among the rows that are not in it."
    )


def _reference(evidence: ModelEvidence, model: Scorer) -> Records:
    """For the champion, that is a sample of its training rows unless the spec names others."""
    spec, reference = evidence.records.spec, evidence.history.reference
    if reference is None or (isinstance(model, Existing) and not spec.shift.reference):
        raise Skip(NO_REFERENCE)
    roles = evidence.records.roles
    needed = {*roles.flags, *model.reads, roles.entity, roles.time, None if model.model else roles.score} - {None}
    if absent := sorted(map(str, needed - {roles.follow_up} - set(reference.frame))):
        raise Skip(f"{reference.source} lacks {listed(absent)}.")
    return Records(spec, reference)


def _scored(records: Records, model: Scorer, among: np.ndarray) -> Scored:
    if model.model is None:
        risk = (existing_score(records) or model).risk
        rows = np.flatnonzero(among & ~np.isnan(risk))
        return Scored(records, rows, risk[rows])
    rows = records.sample(min(MOST_ROWS, rows_for(records, "overfit")), among)
    try:
        return Scored(records, rows, model.predict(model.inputs(records).iloc[rows]))
    except ValueError:  # Its message may quote a cell.
        raise Skip(f"It could not score {records.table.source}.") from None


def _repeated(records: Records, before: Records) -> np.ndarray:
    """Today's rows that the development data has too. A model that knows them by heart would look sound on them."""
    columns = [name for name in records.describing if name in before.frame]
    for shared in (columns, [name for name in records.in_use if name in before.frame]):
        if shared and pd.Index(then := digests(before.frame[shared])).duplicated(keep=False).mean() < LOOKALIKES:
            return np.isin(digests(records.frame[shared]), then)
    return np.full(len(records.frame), records.table.digest == before.table.digest)


def _verdict(model: Scorer, developed: Estimate, validated: Estimate) -> Result:
    """Ours is chosen and judged on held-out rows alone, so its gap misleads nobody."""
    shown = [with_interval(auc.value, auc.low, auc.high, "decimal") for auc in (developed, validated)]
    figures = f"an AUC of {shown[0]} on its development data, and {shown[1]} on new rows."
    gap, error = developed.value - validated.value, np.hypot(developed.error, validated.error)
    beyond_usual = gap + ndtri(SHARES["overfit"]) * error > USUAL_OPTIMISM * (1 - validated.value)
    if isinstance(model, Candidate) or gap < SMALLEST_GAP or not beyond_usual:
        return Result(f"{model.called} has {figures}")
    summary = f"{model.called} did clearly better in development than it does now: it has {figures}"
    action = (
        "Do not rely on its development figures. If the shift check is quiet, it has learned those rows by heart: "
        "refit it with more regularisation. Otherwise the world may have changed since."
    )
    evidence = {"model": model.name, "development_auc": developed.value, "auc": validated.value, "gap": gap}
    subject = model.column if isinstance(model, Existing) else None
    return Result(findings=(Finding("overfit", "warning", subject, summary, action, evidence, gap),))
