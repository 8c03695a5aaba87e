"""Inspectors' verdicts: which of today's rows they concern, and the labels that they correct."""

from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd

from audits.records import Records
from audits.split import digests


def doubted_column(records: Records) -> str | None:
    """The column that inspectors judge: the category, else the outcome."""
    return records.roles.category or records.roles.outcome


def evidence_columns(records: Records) -> list[str]:
    """The features that it is judged by. Listing a column under `features` lets candidates read it, but not this."""
    roles = records.roles
    barred = {roles.category, roles.score, roles.id, *roles.flags, *roles.sensitive, *records.leaks}
    return [name for name in records.features if name not in barred]


def as_hex(numbers: np.ndarray) -> list[str]:
    return [f"{number:016x}" for number in numbers.tolist()]


def fingerprints(records: Records, rows: np.ndarray) -> np.ndarray:
    """A digest of what an inspector judges in these rows."""
    return reduce(np.add, _column_digests(records, rows).values())


def attach(records: Records, verdicts: pd.DataFrame) -> pd.DataFrame:
    """The verdicts that still hold, each with the `position` of its row, and whether that row is `alone` in fitting it.

    A verdict holds where both key and fingerprint agree, also if the table has since gained columns.
    """
    matches = [verdicts.iloc[:0].assign(position=0, number=0)]
    if not verdicts.empty and doubted_column(records):
        verdicts = verdicts.assign(number=np.arange(len(verdicts)))
        wanted = [int(text, 16) for text in verdicts["fingerprint"]]
        parts = _column_digests(records, np.arange(len(records.frame)))
        whole = reduce(np.add, parts.values())
        for added in _possibly_added(records):
            then = reduce(np.subtract, (parts[name] for name in added if name in parts), whole)
            rows = np.flatnonzero(pd.Index(then).isin(np.array(wanted, dtype=np.uint64)))
            if len(rows):
                keys = digests(records.frame.iloc[rows][[name for name in records.key_columns if name not in added]])
                found = pd.DataFrame({"key": as_hex(keys), "fingerprint": as_hex(then[rows]), "position": rows})
                matches.append(verdicts.merge(found, on=["key", "fingerprint"]))
    attached = pd.concat(matches[1:] or matches).drop_duplicates(["number", "position"]).sort_values("number")
    attached = attached.assign(alone=~attached["number"].duplicated(keep=False))
    return attached.drop_duplicates("position", keep="last").drop(columns="number").reset_index(drop=True)


def corrections(records: Records, attached: pd.DataFrame) -> pd.DataFrame:
    """The confirmed verdicts on fitting rows. Of identical rows without an id, nobody knows which was inspected."""
    return attached[(attached["verdict"] == "confirmed") & attached["alone"] & records.fitting[attached["position"]]]


def corrected(records: Records, verdicts: pd.DataFrame) -> Records:
    """The records as training sees them. A wrong category without a true one becomes a gap; a wrong outcome flips."""
    fixes, column = corrections(records, attach(records, verdicts)), doubted_column(records)
    if fixes.empty:
        return records
    values, rows = records.frame[column].copy(), fixes["position"].to_numpy()
    if records.roles.category:
        values = values.cat.add_categories(sorted(set(fixes["true_category"].dropna()) - set(values.cat.categories)))
        values.iloc[rows] = fixes["true_category"].to_numpy(dtype=object, na_value=np.nan)
    else:
        values.iloc[rows] = 1 - values.iloc[rows]
    frame = records.frame.copy(deep=False)
    frame[column] = values
    return replace(records, table=replace(records.table, frame=frame), uncorrected=records)


def _column_digests(records: Records, rows: np.ndarray) -> dict[str, np.ndarray]:
    """Each value's digest, mixed with its column's name. They add up to a fingerprint, so one can be taken out."""
    roles, parts = records.roles, {}
    for name in filter(None, [doubted_column(records), roles.entity, roles.time, *evidence_columns(records)]):
        salt = pd.util.hash_array(np.array([name], dtype=object))
        parts[name] = pd.util.hash_array(digests(records.frame[[name]].iloc[rows]) ^ salt)
    return parts


def _possibly_added(records: Records) -> list[list[str]]:
    """What the table may have gained since a verdict: nothing, any one column, or several at its end."""
    fixed = (doubted_column(records), records.roles.id, records.roles.entity, records.roles.time)
    names = [name for name in records.frame.columns if name not in fixed]
    return [[], *([name] for name in names), *(names[start:] for start in range(len(names) - 1))]
