"""The population stability index (PSI) of each column, computed and drawn by Evidently."""

from dataclasses import dataclass
from html import escape

import numpy as np
import pandas as pd

from expectations.messages import shown
from riskmodels.encoding import Column

BINS = 10  # PSI is customarily taken over the reference's deciles, and its rules of thumb assume so.
MOST_LEVELS = 20  # Each bin adds to the PSI that chance alone gives, so rarer levels share one.
EMPTY, OTHER = "(empty)", "(other)"
HEADING = """<header style="max-width: 52rem; margin: 2rem auto 0; padding: 0 1.5rem"><h1>{title}</h1><p>{preface}</p>
<p>Below, Evidently's "drift score" is the PSI, and "detected" means only that it is 0.1 or more. The audit's own tests
find smaller changes in many rows, and allow for chance in few. Press "perc" to compare shares. Numbers are drawn by
decile of the reference rows, from 1, the lowest, with empty cells at 0.</p></header>"""


@dataclass(frozen=True)
class DriftReport:
    psi: dict[str, float]
    page: str
    """Self-contained HTML. It shows levels however rare, so it stays in the run folder."""


def drift_report(reference: pd.DataFrame, current: pd.DataFrame, *, title: str, preface: str) -> DriftReport:
    """For two tables with the same columns, named by text."""
    from evidently import DataDefinition, Dataset, Report
    from evidently.metrics import ValueDrift

    bins = {name: _binned(reference[name], current[name]) for name in reference.columns}
    labels = _labels([str(binned.name) for binned in bins.values()])
    table, rows = pd.DataFrame(dict(zip(labels, bins.values(), strict=True))), len(reference)
    before, after = (
        Dataset.from_pandas(side, DataDefinition(categorical_columns=labels)) for side in (table[:rows], table[rows:])
    )
    snapshot = Report([ValueDrift(column=label, method="psi") for label in labels]).run(after, before)
    psi = {metric["config"]["column"]: float(metric["value"]) for metric in snapshot.dict()["metrics"]}
    # Evidently has no way to put a title or a text on its page.
    heading = HEADING.format(title=escape(title), preface=escape(preface))
    page = snapshot.get_html_str(as_iframe=False).replace("<body>", f"<body>{heading}", 1)
    page = page.replace("<head>", f"<head><title>{escape(title)}</title>", 1)
    return DriftReport({name: psi[label] for name, label in zip(bins, labels, strict=True)}, page)


def _binned(reference: pd.Series, current: pd.Series) -> pd.Series:
    """Each row's bin. Evidently's own bins have equal widths, so one outlier hides any shift, and it drops gaps."""
    values = pd.concat([reference, current], ignore_index=True)
    column = Column.fit(values)
    codes = pd.Series(column.encode(values), name=reference.name)
    known = codes[: len(reference)].dropna()
    if column.levels is not None:
        names = codes.map(dict(enumerate(_labels(column.levels[:MOST_LEVELS])))).astype(object).fillna(OTHER)
    elif codes.nunique() <= BINS:
        names = codes.map("{:.15g}".format).astype(object)
    else:
        cuts = np.quantile(known if len(known) else codes.dropna(), np.arange(1, BINS) / BINS)
        # A value that fills several deciles gets the middle one, and so a bin of its own.
        deciles = 1 + (cuts.searchsorted(codes) + cuts.searchsorted(codes, side="right")) // 2
        # Evidently sorts bars by height unless they are numbered.
        return pd.Series(np.where(codes.isna(), 0, deciles), name=f"{reference.name}, by decile")
    return names.mask(codes.isna(), EMPTY)


def _labels(names: list[str]) -> list[str]:
    """Distinct labels that stay text: Evidently writes them into a script element unescaped."""
    labels: list[str] = []
    for name in names:
        label = shown(name).replace("<", "\uff1c").replace(">", "\uff1e")
        while label in labels or label in ("", "index", "per"):
            label += " "
        labels.append(label)
    return labels
