"""The groups whose figures stay in the full report: the small ones, and enough others that none of them follows."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack

from audits.data.records import Records
from audits.privacy.levels import of_one_entity
from audits.privacy.suppression import Disclosure, publishable
from audits.scorers import existing_scorer
from riskmodels.metrics.groups import FEWEST_SHOWN, UNKNOWN, as_groups, crossings, in_stratum, with_intersections

MOST_WEIGHED = 600  # The time grows with the cube of this. It is twice what any table lists, and the rest are hidden.

type Cell = tuple[str, str]
"""An attribute, an intersection or an attribute in one stratum, and one of its groups."""


@dataclass(frozen=True)
class Hidden:
    selection: frozenset[Cell] = frozenset()
    """In figures that need no outcome: who was chosen."""
    everything_else: frozenset[Cell] = frozenset()
    """These, and more where few of a group's outcomes are known."""


def hidden_groups(records: Records, preferred: Collection[Cell] = ()) -> Hidden:
    """One pattern serves every table, since a cell that one hides must not show in another."""
    if not records.roles.sensitive:
        return Hidden()
    cells, sets, atoms = _cells(records)
    cells["later"] = [cell not in preferred for cell in cells.index]
    by_selection, by_outcome = _rows_counted(records)
    total = total_is_published(records)
    shown = _shown(cells, sets, atoms, by_selection, np.ones(len(cells), dtype=bool), total)
    still_shown = _shown(cells, sets, atoms, by_outcome, shown, total) if by_outcome else shown
    return Hidden(frozenset(cells.index[~shown]), frozenset(cells.index[~still_shown]))


def total_is_published(records: Records) -> bool:
    """Nearly always, as half of all rows lie above a median. Not so where a yes or no is all that is audited.

    That is a plain audit of hiring, where leaving out the total saves hiding one of two large groups.
    """
    roles, spec = records.roles, records.spec
    alone = roles.score and not (roles.outcome or roles.decision or roles.time or spec.shift.reference or spec.plugins)
    return not (alone and records.model is None and records.frame[roles.score].nunique() <= 2)


def hides_totals(records: Records) -> bool:
    """Whether hidden groups rely on the score's mean being unknown. Any other column may be a copy of the score."""
    return not total_is_published(records) and bool(hidden_groups(records).selection)


def _rows_counted(records: Records) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The sets of rows that tables of groups are about: those of choices, and the further ones of outcomes."""
    everyone = np.ones(len(records.frame), dtype=bool)
    scored = ~np.isnan(existing.points) if (existing := existing_scorer(records)) else everyone
    selection = [everyone, scored, ~np.isnan(records.decision) & ~records.random]
    outcome = [rows & records.observed for rows in selection if (rows & records.observed).any()]
    distinct, further = ({rows.tobytes(): rows for rows in each} for each in (selection, outcome))
    return list(distinct.values()), list(further.values()) if further.keys() - distinct.keys() else []


def _cells(records: Records) -> tuple[pd.DataFrame, csr_array, np.ndarray]:
    """Every cell that a table can have, the atoms that it is made of, and each row's atom."""
    sensitive, within = records.sensitive, records.spec.fairness.within
    strata = [as_groups(records.frame[within], records.weights)[within]] if within in records.frame else []
    atoms = sensitive.groupby([*(sensitive[name] for name in sensitive), *strata], observed=True).ngroup().to_numpy()
    first = np.unique(atoms, return_index=True)[1]
    crossed, names, parts, tables = crossings(list(sensitive)), list[Cell](), [], []

    def add(labels: list[Cell], codes: np.ndarray, depth: int) -> None:
        names.extend(labels)
        parts.append(csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))), (len(labels), len(codes))))
        alone = of_one_entity(codes[atoms], len(labels), records.entities)
        tables.append(pd.DataFrame({"depth": depth, "alone": alone, "unknown": [g == UNKNOWN for _, g in labels]}))

    for name, groups in with_intersections(sensitive.iloc[first]).items():
        codes, levels = pd.factorize(groups)
        add([(str(name), level) for level in levels], codes, len(crossed.get(str(name), [name])))
        if strata and name in sensitive and name != within:
            codes, pairs = pd.MultiIndex.from_arrays([strata[0].iloc[first], groups]).factorize()
            add([(in_stratum(name, within, stratum), level) for stratum, level in pairs], codes, 2)
    return pd.concat(tables).set_axis(pd.Index(names, tupleize_cols=False)), vstack(parts, "csr"), atoms


def _shown(
    cells: pd.DataFrame, sets: csr_array, atoms: np.ndarray, bases: list[np.ndarray], eligible: np.ndarray, total: bool
) -> np.ndarray:
    rows = np.array([np.bincount(atoms[base], minlength=sets.shape[1]) for base in bases])
    sizes = sets @ rows.T
    small = ((sizes > 0) & (sizes < FEWEST_SHOWN)).any(axis=1) | cells["alone"].to_numpy()
    if not small.any() and not ((rows > 0) & (rows < FEWEST_SHOWN)).any():
        return eligible
    # What is given up first comes last: the finest cells, the unknown, and the smallest groups.
    depths = cells["depth"].to_numpy()
    order = np.lexsort([-sizes[:, 0], cells["later"], cells["unknown"], depths])
    order = order[(eligible & ~small)[order]][:MOST_WEIGHED]
    candidates = vstack([csr_array(np.ones((1, sets.shape[1]))), sets[order]], "csr")
    figures = [Disclosure(candidates, each, sets[small], depths[small]) for each in rows]
    shown = np.zeros(len(cells), dtype=bool)
    shown[order] = publishable(figures, [0, *depths[order]], total_is_known=total)[1:]
    return shown
