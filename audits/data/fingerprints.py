"""What an inspector judged in a row, as one digest for each column, so that it outlasts changes to the table.

A record's key, from `expectations.digests`, changes with any column's type or spelling. A fingerprint must not.
"""

from base64 import b64decode, b64encode
from zlib import crc32

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from audits.data.records import Records
from expectations.derived import is_derived
from expectations.reading.parsing.flags import meaning

PART = np.dtype([("column", "<u4"), ("value", "<u8")])


def doubted_column(records: Records) -> str | None:
    """The column that inspectors judge: the category, else the outcome."""
    return records.roles.category or records.roles.outcome


def evidence_columns(records: Records) -> list[str]:
    """The table's own columns that it is judged by. Listing one under `features` lets candidates read it, not this."""
    roles = records.roles
    barred = {roles.category, roles.score, roles.id, *roles.flags, *roles.sensitive, *records.leaks}
    return [name for name in records.allowed if name not in barred and not is_derived(name)]


def fingerprints(records: Records, rows: np.ndarray) -> list[str]:
    """The doubted column comes first, and the others in an order that the file cannot change."""
    roles = records.roles
    others = {*records.key_columns, roles.entity, roles.time, *evidence_columns(records)}
    names = list(dict.fromkeys(filter(None, [doubted_column(records), *sorted(filter(None, others))])))
    parts = np.empty((len(rows), len(names)), PART)
    parts["column"] = [_tag(name) for name in names]
    parts["value"] = np.column_stack([_cell_digests(records, name, rows) for name in names])
    return [b64encode(row.tobytes()).decode() for row in parts]


def matching_rows(records: Records, wanted: list[str]) -> pd.DataFrame:
    """Every pair of a fingerprint's `number` and the `position` of a row that has its values."""
    by_columns: dict[bytes, dict[int, np.ndarray]] = {}
    for number, text in enumerate(wanted):
        parts = np.frombuffer(b64decode(text), PART)
        by_columns.setdefault(parts["column"].tobytes(), {})[number] = parts
    matches = [_match(records, list(alike), np.stack(list(alike.values()))) for alike in by_columns.values()]
    return pd.concat([pd.DataFrame({"number": [], "position": []}, dtype=int), *matches])


def _match(records: Records, numbers: list[int], parts: np.ndarray) -> pd.DataFrame | None:
    """For fingerprints of the same columns. Only an id can vouch for a row that has lost some of them."""
    present = {_tag(name): name for name in records.frame.columns}
    names = [present.get(tag, "") for tag in parts["column"][0].tolist()]
    if names[0] != doubted_column(records) or not (all(names) or records.roles.id in names):
        return None
    then = {name: values for name, values in zip(names, parts["value"].T, strict=True) if name}
    rows = np.arange(len(records.frame))
    for name, values in then.items():
        rows = rows[pd.Index(_cell_digests(records, name, rows)).isin(values)]
    now = pd.DataFrame(np.column_stack([_cell_digests(records, name, rows) for name in then])).assign(position=rows)
    judged = pd.DataFrame(np.column_stack(list(then.values()))).assign(number=numbers)
    return judged.merge(now, on=list(range(len(then))))[["number", "position"]]


def _tag(name: str) -> int:
    return crc32(name.encode(errors="replace"))


def _cell_digests(records: Records, name: str, rows: np.ndarray) -> np.ndarray:
    """Equal for equal values, also where more rows have changed the column's type or its commonest spelling."""
    column = records.frame[name]
    values = column.iloc[rows]
    if is_numeric_dtype(values):
        digests = pd.util.hash_array(values.to_numpy(dtype=float))
    elif name == records.roles.id or is_datetime64_any_dtype(values):
        digests = pd.util.hash_pandas_object(values, index=False).to_numpy()
    else:
        codes, levels = pd.factorize(column)
        digests = np.append(_level_digests(pd.Series(levels, dtype=object)), np.uint64(0))[codes[rows]]
    return np.where(values.isna(), np.uint64(0), digests)


def _level_digests(levels: pd.Series) -> np.ndarray:
    """Of what each level means, as a number if it is one. Levels that the reader kept apart stay apart."""
    words = levels.map(meaning).astype(object)
    numbers = pd.to_numeric(words.replace({"yes": "1", "no": "0"}), errors="coerce").to_numpy(dtype=float)
    loose = np.where(np.isnan(numbers), pd.util.hash_array(words.to_numpy()), pd.util.hash_array(numbers))
    return np.where(pd.Index(loose).duplicated(keep=False), ~pd.util.hash_array(levels.to_numpy()), loose)
