"""Evidently's detailed picture of each column, drawn from a sample and carrying the verdict of `detect_shift`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype

from expectations.messages import shown
from expectations.shift.detection import Shift
from riskmodels.encoding import Column, as_frame

MOST_ROWS = 5000
MOST_COLUMNS = 30
MOST_LEVELS = 20
BANDS = 10
EMPTY, OTHER = "(empty)", "(other)"


@dataclass(frozen=True)
class DriftReport:
    """All that the report needs: bounded samples and the verdict."""

    reference: pd.DataFrame
    current: pd.DataFrame
    shift: Shift

    @classmethod
    def of(cls, reference: Any, current: Any, shift: Shift, seed: int = 0) -> Self:
        """The columns that moved come first."""
        names = list(dict.fromkeys([*map(str, shift.columns), *shift.labels]))[:MOST_COLUMNS]
        samples = [
            as_frame(table).sample(min(len(table), MOST_ROWS), random_state=seed) for table in (reference, current)
        ]
        reference, current = (sample.sort_index().reindex(columns=names) for sample in samples)
        return cls(reference, current, shift)

    def save(self, path: Path) -> None:
        """Write one self-contained HTML file. It shows rows' values, so it stays in the run folder."""
        from evidently.legacy.metrics import Comment, DataDriftTable
        from evidently.legacy.pipeline.column_mapping import ColumnMapping
        from evidently.legacy.report import Report

        labels = _labels(list(self.reference.columns))
        table = pd.DataFrame({label: self._drawable(name) for name, label in labels.items()})
        numeric = list(table.select_dtypes("number").columns)
        mapping = ColumnMapping(
            target=None,
            prediction=None,
            datetime=None,
            numerical_features=numeric,
            categorical_features=[label for label in table if label not in numeric],
        )
        sizes = {labels[name]: size for name, size in self._sizes().items() if name in labels}
        report = Report([Comment(self._preface()), DataDriftTable(list(table), stattest=_verdict(sizes))])
        rows = len(self.reference)
        report.run(
            reference_data=table[:rows], current_data=table[rows:].reset_index(drop=True), column_mapping=mapping
        )
        Path(path).write_text(report.get_html(), encoding="utf-8")

    def _sizes(self) -> dict[str, float]:
        """The size of each moved column's largest movement."""
        smallest_first = reversed(self.shift.movements)
        return {name: m.size for m in smallest_first for name in (m.column, m.other) if name is not None}

    def _preface(self) -> str:
        return (
            f"**riskscope found that {len(self.shift.columns)} of {len(self.shift.labels)} columns moved.** "
            f"The {self.reference.shape[1]} below are drawn from {len(self.reference):,} reference rows and "
            f"{len(self.current):,} current rows, but the verdicts rest on all rows. The drift score is the size of "
            "the change as Cohen's h, and 0 where none was found. A column can also move in its relation to another, "
            "which its own picture does not show."
        )

    def _drawable(self, name: str) -> pd.Series:
        """Reference and current rows as plain floats or text. Evidently drops gaps, so where they matter, text."""
        values = pd.concat([self.reference[name], self.current[name]], ignore_index=True)
        if is_datetime64_any_dtype(values):
            values = values.dt.strftime("%Y-%m")
        column = Column.fit(values)
        codes = pd.Series(column.encode(values))
        if column.levels is not None:
            names = _labels(column.levels[:MOST_LEVELS]).values()
            return codes.map(dict(enumerate(names))).astype(object).fillna(OTHER).mask(codes.isna(), EMPTY)
        gaps_moved = any(m.column == name and m.kind in ("gaps", "absent") for m in self.shift.movements)
        sides = codes[: len(self.reference)], codes[len(self.reference) :]
        if not gaps_moved and all(side.nunique() > BANDS for side in sides):
            return codes
        if codes.nunique() > BANDS:
            codes = pd.qcut(codes, BANDS, duplicates="drop")
        return codes.astype(str).astype(object).mask(codes.isna(), EMPTY)


def _labels(names: list[str]) -> dict[str, str]:
    """Distinct labels that stay text: Evidently writes them into a script element unescaped."""
    labels: dict[str, str] = {}
    for name in names:
        label = shown(name).replace("<", "\uff1c").replace(">", "\uff1e")
        while label in labels.values() or label in ("", "index", "per"):
            label += " "
        labels[name] = label
    return labels


def _verdict(sizes: dict[str, float]) -> Any:
    """One of Evidently's statistical tests that only repeats what is already decided."""
    from evidently.legacy.calculations.stattests.registry import StatTest, StatTestResult

    class Verdict(StatTest):
        def __call__(self, reference_data: pd.Series, *arguments: Any, **keywords: Any) -> StatTestResult:
            name = str(reference_data.name)
            return StatTestResult(sizes.get(name, 0.0), name in sizes, self.default_threshold)

    return Verdict("riskscope", "riskscope", [], default_threshold=np.nan)
