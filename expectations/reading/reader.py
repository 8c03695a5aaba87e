"""Reading a table whole: split it, name its columns as the spec does, and type them."""

import hashlib
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from expectations.errors import InputError
from expectations.messages import counted, listed, shown, suggestion
from expectations.reading.gathering import Gathered, pieces_of
from expectations.reading.options import EVERY_COLUMN, ReadOptions
from expectations.reading.parsing.frame import parse_columns
from expectations.reading.sources.files import digest_of, find_files, open_file
from expectations.reading.sources.header import column_names, unnamed
from expectations.reading.sources.raw import RawTable
from expectations.reading.sources.typed import open_frame
from expectations.reading.table import ColumnRule, Remark, Table
from expectations.reading.totals import check_for_units_and_totals
from expectations.roles import Roles
from expectations.spelling import nearest

Data: TypeAlias = Path | str | pd.DataFrame | Callable[[], RawTable]
"""A file, a pattern of files, a frame, or a function that opens some other source."""


def read_table(path: Path | str, *, categorical: Collection[str] = (), **options: Any) -> pd.DataFrame:
    """Read CSV, TSV, gzip, Parquet, Excel or JSON Lines as an audit would, and refuse what is ambiguous.

    Parameters
    ----------
    path : path
        A file, or a pattern such as ``exports/*.csv``.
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


def read(data: Data, roles: Roles, options: ReadOptions, known: Mapping[str, ColumnRule] | None = None) -> Table:
    """`known` holds the rules that read the reference rows. What differs from those is left for the contract."""
    known = known or {}
    optional = [name for name in (*options.missing, *options.numeric) if name != EVERY_COLUMN]
    wanted = dict.fromkeys([*roles.required, *roles.ignore, *optional, *known])
    files = find_files(Path(data)) if isinstance(data, Path | str) else []
    source, raws = _open(data, files, wanted, options)

    rows, opened = Gathered(source), []
    for raw in raws:
        names = column_names(raw.names, wanted, raw.source, may_repeat=lambda name: name in roles.ignore)
        _check_names(raw.source, names, roles, optional, known)
        opened.append((raw, names))
        for piece in pieces_of(raw, names):
            rows.add(piece)
    _drop_spacers(rows.with_rows(), wanted)
    # Text was no type of the column's own: it had a role then, or was not in use.
    columns = parse_columns(rows, roles, options, {name: rule for name, rule in known.items() if rule.type != "text"})
    if files:
        check_for_units_and_totals(rows, columns)

    frame = pd.DataFrame({name: column.values for name, column in columns.items()}, copy=False)
    remarks = [remark for raw, _ in opened for remark in raw.remarks]
    remarks += [remark for column in columns.values() for remark in column.remarks]
    layout = opened[0][0].layout
    if len(files) > 1:
        frame, superseded = _latest_rows(frame, rows, roles.id)
        remarks += [*superseded, *_uneven_files(opened, roles, list(frame.columns))]
        layout = {"files": str(len(files)), **layout}
    digest = digest_of(files) if files else _digest_of_values(frame)
    return Table(frame, {name: column.rule for name, column in columns.items()}, source, digest, tuple(remarks), layout)


def _open(
    data: Data, files: list[Path], wanted: Collection[str], options: ReadOptions
) -> tuple[str, Iterable[RawTable]]:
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
            raise InputError(f'{source} has no column "{shown(name)}", which the spec names. {hint}')
    # An ignored column may be absent. But if it is only misspelt, the column that was meant would become a feature.
    features = [name for name in roles.features_of(spare) if name in spare and name not in known]
    for name in roles.ignore:
        if name not in names and name not in known and (meant := nearest(name, features, cutoff=0.8)):
            raise InputError(f'{source} has no column "{shown(name)}" to ignore. Did you mean "{shown(meant)}"?')


def _drop_spacers(rows: Gathered, wanted: Collection[str]) -> None:
    """Columns without a name or a value."""
    for name in [name for i, name in enumerate(rows.names) if name == unnamed(i) and name not in wanted]:
        if rows.column(name).null_count == rows.rows:
            del rows.names[name]


def _latest_rows(frame: pd.DataFrame, rows: Gathered, id_column: str | None) -> tuple[pd.DataFrame, list[Remark]]:
    """The last file's rows for each id. Repeats within one file stay, for the contract to report."""
    if id_column not in frame:
        return frame, []
    numbers = {id(piece.raw): number for number, piece in enumerate(rows.pieces)}
    file = pd.Series(
        np.repeat([numbers[id(piece.raw)] for piece in rows.pieces], [len(p.positions) for p in rows.pieces])
    )
    superseded = file < file.groupby(frame[id_column]).transform("max")
    if not (count := int(superseded.sum())):
        return frame, []
    text = f"{counted(count, 'row')} gave way to a row with the same id in a later file."
    return frame[~superseded].reset_index(drop=True), [
        Remark("superseded_rows", "info", id_column, text, "", {"count": count})
    ]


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
