"""Files of SAS, SPSS and Stata, with their value labels and their own codes for missing."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from expectations.errors import InputError
from expectations.reading.limits import MAX_CELLS, MAX_ROWS, check_bytes, check_shape
from expectations.reading.sources.raw import RawTable
from expectations.reading.sources.typed import open_frame

READERS = {".dta": "dta", ".sav": "sav", ".zsav": "sav", ".sas7bdat": "sas7bdat", ".xpt": "xport"}


def open_statistical(path: Path, source: str, encoding: str | None) -> RawTable:
    import pyreadstat

    kind = READERS[path.suffix.lower()]
    read = partial(getattr(pyreadstat, f"read_{kind}"), path, encoding=encoding)
    try:
        about = read(metadataonly=True)[1]
        check_shape(source, rows := about.number_rows or 0, about.number_columns)
        check_bytes(source, max(path.stat().st_size, rows * sum(about.variable_storage_width.values())))
        most = min(MAX_ROWS, MAX_CELLS // max(about.number_columns, 1)) + 1  # Not every file says how long it is.
        frame, about = read(row_limit=most) if kind == "xport" else read(row_limit=most, user_missing=True)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
        raise InputError(f"{source} cannot be read as a {path.suffix} file: {error}. Export it again.") from None
    single = [name for name, kind in about.readstat_variable_types.items() if kind == "float" == frame[name].dtype]
    frame = frame.astype(dict.fromkeys(single, "float32"))  # So that Stata's 0.1 is 0.1, and not 0.100000001.
    missing = {name: tuple(codes) for name, codes in about.missing_user_values.items()}
    for name, ranges in about.missing_ranges.items():
        seen = frame[name].dropna().drop_duplicates().sort_values()
        missing[name] = tuple(_spelled(code) for at in ranges for code in seen[seen.between(at["lo"], at["hi"])])
    labels = {name: {_spelled(code): each[code] for code in each} for name, each in about.variable_value_labels.items()}
    return replace(open_frame(frame, (), source), layout={"format": path.suffix}, missing=missing, labels=labels)


def _spelled(code: float | str) -> str:
    return code if isinstance(code, str) else f"{code:.15g}"
