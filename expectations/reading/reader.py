"""Reading a table whole: split it, name its columns as the spec does, and type them."""

import hashlib
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from expectations.errors import InputError
from expectations.messages import counted, listed, shown, suggestion
from expectations.reading.gathering import Gathered, pieces_of
from expectations.reading.options import EVERY_COLUMN, ReadOptions
from expectations.reading.own_values import own_values
from expectations.reading.parsing.cells import Parsed
from expectations.reading.parsing.frame import parse_columns
from expectations.reading.sources.files import digest_of, find_files, open_file
from expectations.reading.sources.header import column_names, unnamed
from expectations.reading.sources.raw import RawTable, Wanted
from expectations.reading.sources.typed import open_frame
from expectations.reading.table import ColumnRule, Remark, Table
from expectations.reading.totals import check_for_units_and_totals
from expectations.roles import Roles
from expectations.spelling import nearest

type Data = Path | str | pd.DataFrame | Callable[[], RawTable]
"""A file, a pattern of files, a frame, or a function that opens some other source."""


def read_table(path: Path | str, *, categorical: Collection[str] = (), **options: Any) -> pd.DataFrame:
    """Read a table as an audit would, and refuse what is ambiguous.

    Parameters
    ----------
    path : path
        A file, a folder of Parquet files, or a pattern such as ``exports/*.csv``.
    categorical : names
        Columns whose numbers are codes.
    **options
        The keys of the spec's `read` section, such as ``sheet="Data"`` or ``dates="day-first"``.

    Returns
    -------
    DataFrame
        Numbers as floats, yes and no as 1 and 0, dates as datetimes, and all other text as categories.
        Whatever an audit would warn of comes as a `UserWarning`.

    Raises
    ------
    InputError
        A `ValueError` whose message names the cause and the option that settles it.
    """
    table = read(path, Roles(categorical=tuple(categorical)), ReadOptions(**options))
    for remark in table.remarks:
        if remark.severity == "warning":
            warnings.warn(f"{remark.text} {remark.action}", stacklevel=2)
    return table.frame


def read(
    data: Data, roles: Roles, options: ReadOptions, known: Mapping[str, ColumnRule] | None = None, *, own: bool = False
) -> Table:
    """`known` holds the rules that read the reference rows. What differs from those is left for the contract."""
    known = known or {}
    optional = [name for name in (*options.missing, *options.numeric) if name != EVERY_COLUMN]
    wanted = {name: known.get(name) for name in (*roles.required, *roles.ignore, *optional, *known)}
    files = find_files(Path(data)) if isinstance(data, Path | str) else []
    source, raws = _open(data, files, wanted, options)

    rows, opened = Gathered(source), []
    for raw in raws:
        names = column_names(raw.names, wanted, raw.source, may_repeat=lambda name: name in roles.ignore)
        _check_names(raw.source, names, roles, optional, known)
        opened.append((raw, names))
        for piece in pieces_of(raw, names, {*roles.required, *roles.features_of(names)}):
            rows.add(piece)
    rows.require_rows()
    for name in [name for i, name in enumerate(rows.names) if name == unnamed(i) and name not in wanted]:
        if rows.cells(name).array.null_count == rows.rows:  # A spacer, without a name or a value.
            del rows.names[name]
    # Text was no type of the column's own: it had a role then, or was not in use.
    typed = {name: rule for name, rule in known.items() if rule.type != "text"}
    columns, errors = parse_columns(rows, roles, options, typed)
    if files:
        check_for_units_and_totals(rows, list(columns.values()))
    if errors:
        raise errors[0]

    frame = pd.DataFrame({name: column.values for name, column in columns.items()}, copy=False)
    values = _own(data, rows, columns, opened[0][1]) if own else None
    remarks = [remark for raw, _ in opened for remark in raw.remarks]
    remarks += [remark for column in columns.values() for remark in column.remarks]
    layout, gaps = opened[0][0].layout, {name: each.gaps for name, each in columns.items() if each.gaps is not None}
    if len(files) > 1:
        if roles.id in frame and (count := int((old := _superseded(frame[roles.id], rows)).sum())):
            frame, gaps = frame[~old].reset_index(drop=True), {name: kinds[~old] for name, kinds in gaps.items()}
            values = None if values is None else values[~old].reset_index(drop=True)
            text = f"{counted(count, 'row')} gave way to a row with the same id in a later file."
            remarks.append(Remark("superseded_rows", "info", roles.id, text, "", {"count": count}))
        remarks += _uneven_files(opened, roles, list(frame.columns))
        layout = {"files": str(len(files)), **layout}
    digest = digest_of(files) if files else _digest_of_values(frame)
    rules = {name: column.rule for name, column in columns.items()}
    headers = {name: header for raw, names in opened for name, header in zip(names, raw.names, strict=True)}
    headers = {name: headers[name] or name for name in (() if values is None else values)}
    return Table(frame, rules, source, digest, tuple(remarks), layout, gaps, own=values, headers=headers)


def _own(data: Data, rows: Gathered, columns: dict[str, Parsed], names: list[str]) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):  # Any names before its columns' are those of its index.
        own = data.set_axis(names[-data.shape[1] :], axis=1).reset_index(drop=True)
        return own.loc[:, ~own.columns.duplicated() & own.columns.isin(list(columns))]
    untyped = rows.pieces[0].raw.layout.get("format") in ("text", "Excel")
    return pd.DataFrame({name: own_values(rows.cells(name), each, untyped=untyped) for name, each in columns.items()})


def _open(data: Data, files: list[Path], wanted: Wanted, options: ReadOptions) -> tuple[str, Iterable[RawTable]]:
    if isinstance(data, Path | str):
        name = files[0].name if len(files) == 1 else Path(data).name
        return shown(name), map(partial(open_file, wanted=wanted, options=options), files)
    raw = open_frame(data, wanted) if isinstance(data, pd.DataFrame) else data()
    return raw.source, [raw]


def _check_names(source: str, names: list[str], roles: Roles, optional: list[str], known: Collection[str]) -> None:
    spare = [name for name in names if name not in (*roles.required, *roles.ignore)]
    for name in (*roles.required, *(name for name in optional if name not in roles.ignore)):
        if name not in names and name not in known:
            hint = suggestion(name, spare if nearest(name, spare) else names)
            cause = f'{source} has no column "{shown(name)}", which the spec names.'
            # Without a header, the names in the hint are a row's cells.
            raise InputError(f"{cause} {hint}", without_rows=cause)
    # An ignored column may be absent. But if it is only misspelt, the column that was meant would become a feature.
    features = [name for name in roles.features_of(spare) if name in spare and name not in known]
    for name in roles.ignore:
        if name not in names and name not in known and (meant := nearest(name, features, cutoff=0.8)):
            raise InputError(f'{source} has no column "{shown(name)}" to ignore. Did you mean "{shown(meant)}"?')


def _superseded(ids: pd.Series, rows: Gathered) -> np.ndarray:
    """The rows whose id is in a later file too. Repeats within one file stay, for the contract to report."""
    numbers = {id(piece.raw): number for number, piece in enumerate(rows.pieces)}
    file = pd.Series(np.concatenate([np.full(len(positions), numbers[id(raw)]) for raw, _, positions in rows.pieces]))
    return (file < file.groupby(ids).transform("max")).to_numpy()


def _uneven_files(opened: list[tuple[RawTable, list[str]]], roles: Roles, columns: list[str]) -> list[Remark]:
    remarks = []
    for name in dict.fromkeys([*roles.required, *roles.features_of(columns)]):
        lacking = [raw.source for raw, names in opened if name not in names]
        if lacking and name in columns:
            text = f'Column "{shown(name)}" is absent from {listed(lacking, 3)}, whose rows have gaps there.'
            remarks.append(Remark("absent_in_file", "warning", name, text, "Export every file with the same columns."))
    return remarks


def _digest_of_values(frame: pd.DataFrame) -> str:
    digest = hashlib.sha256(repr(list(frame.columns)).encode())
    digest.update(pd.util.hash_pandas_object(frame, index=False).to_numpy().tobytes())
    return digest.hexdigest()
