"""Scoring a file of any length with a stored model."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from audits.spec import Spec
from expectations.errors import InputError
from expectations.messages import listed, shown
from expectations.reading.parsing.cells import as_strings
from expectations.reading.replay import Replay
from expectations.reading.sources.files import find_files
from expectations.reading.sources.raw import column_of
from expectations.reading.table import ColumnRule, Remark
from flows.model_package import StoredModel, load_model, named
from flows.scoring.export import write_table

MOST_REASONS = 4
OWN_COLUMNS = ("rank", "row", "risk", "model_version", "outside", "reasons")
MARKS = "\0outside"
"""The marks travel with the rows, under a name that no file's column has."""
FEWEST_REFUSED = 20
"""A few rows may all be unusual, and their marks are seen. Most of twenty point to a fault in the export."""

Scored = tuple[pd.DataFrame, np.ndarray]
"""Parsed rows, indexed by their position in the data, and their risks."""


class RefusedBatch(InputError):
    """Most of the rows lie far outside what the model was trained on."""


@dataclass
class Scoring:
    rows: int = 0
    """How many were scored."""
    written: int = 0
    remarks: tuple[Remark, ...] = ()
    """What the user should know about how the data was read."""
    outside: int = 0
    """How many rows lie far outside the training rows."""
    outside_by_column: Counter[str] = field(default_factory=Counter)

    def count(self, outside: pd.DataFrame) -> None:
        self.rows += len(outside)
        self.outside += int(outside.any(axis=1).sum())
        self.outside_by_column += Counter(outside.sum().to_dict())

    def describe_outside(self) -> str:
        columns = listed(f"{name} ({count:,})" for name, count in self.outside_by_column.most_common())
        return f"Far outside what the model was trained on: {self.outside:,} of {self.rows:,} rows, in {columns}."


def score_file(
    folder: Path,
    version: int | str,
    spec: Spec,
    data: Path,
    output: Path,
    *,
    explain: bool = False,
    top: int | None = None,
    allow_outside: bool = False,
    training_rows: Callable[[], pd.DataFrame | None] = lambda: None,
) -> Scoring:
    """Write each row's risk in order; or with `top` the riskiest rows, ranked, each entity once.

    `training_rows` is asked only for a model that was stored without bounds.
    """
    data, output = Path(data), Path(output)
    check_request(spec, data, output, top)
    stored = load_model(Path(folder))
    if stored.coarse and (training := training_rows()) is not None:
        stored = stored.bounded_by(training)
    if "n_jobs" in stored.model.get_params():
        stored.model.set_params(n_jobs=_threads())
    names = [name for name in (stored.id, stored.entity) if name]
    needed = {stored.entity: ColumnRule("text")} if top and stored.entity else {}
    replay, scoring = Replay(needed | stored.rules, spec.read, names, stored.model.encoder_.names), Scoring()

    def scored() -> Iterator[Scored]:
        for batch in replay.batches(data):
            scoring.count(outside := stored.outside(batch))
            rows = batch.values.assign(**{MARKS: named(outside)})
            yield rows, stored.model.predict_proba(rows)[:, 1]
        if scoring.rows >= FEWEST_REFUSED and 2 * scoring.outside > scoring.rows and not allow_outside:
            raise RefusedBatch(
                f"{shown(data.name)} was not scored. {scoring.describe_outside()}\n"
                "Check the units and signs of those columns. If the values are right, retrain, or pass --allow-outside."
            )

    def tables() -> Iterator[pd.DataFrame]:
        for rows, risk in [riskiest(scored(), top, stored.entity)] if top else scored():
            scoring.written += len(rows)
            table = output_table(names, rows, risk, str(version), ranked=bool(top)).assign(outside=rows[MARKS].array)
            yield table.assign(reasons=reasons(rows, stored.model.contributions(rows))) if explain else table

    write(tables(), output)
    scoring.remarks = (*replay.remarks.values(), *_remarks_on_bounds(stored, scoring))
    return scoring


def write(tables: Iterable[pd.DataFrame], output: Path) -> None:
    try:
        write_table(tables, output)
    except OSError as error:
        raise InputError(f"{output} cannot be written: {error.strerror or error}.") from None


def _remarks_on_bounds(stored: StoredModel, scoring: Scoring) -> Iterator[Remark]:
    if scoring.outside:
        action = "The column `outside` marks them. Do not rely on their risks."
        yield Remark("outside", "warning", None, scoring.describe_outside(), action)
    if stored.coarse:
        text = (
            "riskscope could not check the rows against the training rows: this model was stored without bounds, and "
            "the workspace has no baseline for it. Only values very far from the training mean are marked."
        )
        yield Remark("coarse_bounds", "warning", None, text, "The next champion will carry its own bounds.")


def _threads() -> int:
    """Unlike fitting, predicting gains from every core."""
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return int(allowed) if allowed.isdecimal() and int(allowed) else joblib.cpu_count()


def check_request(spec: Spec, data: Path, output: Path, top: int | None) -> None:
    if top is not None and top < 1:
        raise InputError("--top needs a number of rows, at least 1.")
    inputs = [*find_files(data), *(path for path in (spec.data, spec.shift.reference) if isinstance(path, Path))]
    if output.exists() and any(path.exists() and path.samefile(output) for path in inputs):
        raise InputError(f"{shown(output.name)} holds input data, which the scores would replace. Name another file.")
    if not output.parent.is_dir():
        raise InputError(f"The folder {output.parent} does not exist. Make it, or name another.")


def riskiest(batches: Iterable[Scored], count: int, entity: str | None) -> Scored:
    """Ties go to the earlier row. Rows without an entity each count as their own."""
    best, best_risk = pd.DataFrame(), np.empty(0)
    for rows, risk in batches:
        if len(best) == count:
            rows, risk = rows[risk > best_risk[-1]], risk[risk > best_risk[-1]]
        rows, risk = pd.concat([best, rows]) if len(best) else rows, np.concatenate([best_risk, risk])
        order = np.lexsort((rows.index, -risk))
        if entity:
            entities = rows[entity].iloc[order]
            order = order[(entities.isna() | ~entities.duplicated()).to_numpy()]
        best, best_risk = rows.iloc[order[:count]], risk[order[:count]]
    return best, best_risk


def output_table(
    names: Iterable[str | None], rows: pd.DataFrame, risk: np.ndarray, version: str, *, ranked: bool
) -> pd.DataFrame:
    columns = {"rank": np.arange(1, len(rows) + 1)} if ranked else {}
    columns["row"] = rows.index.to_numpy() + 1
    for name in names:
        if name and name in rows:
            columns[f"{name} (input)" if name in OWN_COLUMNS else name] = rows[name].array
    return pd.DataFrame(columns).assign(risk=risk, model_version=version)


def reasons(rows: pd.DataFrame, contributions: pd.DataFrame) -> pd.Series:
    """The features that raised each row's risk most, as in "weight = 12.5; port = Hamburg"."""
    raised = contributions.to_numpy()
    order = np.argsort(-raised, axis=1, kind="stable")[:, :MOST_REASONS]
    phrases = pa.concat_arrays([_phrases(rows[name]) for name in contributions.columns])
    counts = (np.take_along_axis(raised, order, axis=1) > 0).sum(axis=1)
    chosen = (order * len(rows) + np.arange(len(rows))[:, None])[np.arange(order.shape[1]) < counts[:, None]]
    lists = pa.ListArray.from_arrays(np.append(0, counts.cumsum()).astype(np.int32), phrases.take(chosen))
    return pd.Series(pc.binary_join(lists, "; "), dtype="str")


def _phrases(values: pd.Series) -> pa.Array:
    text = as_strings(column_of(values)).cast(pa.string())
    return pc.binary_join_element_wise(f"{values.name} = ", text, "").fill_null(f"{values.name} is missing")
