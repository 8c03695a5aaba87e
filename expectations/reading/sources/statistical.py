"""Files of SAS, SPSS and Stata, with their value labels and their own codes for missing."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from expectations.errors import InputError
from expectations.reading.limits import MAX_CELLS, MAX_ROWS, check_bytes, check_shape
from expectations.reading.sources.raw import RawTable
from expectations.reading.sources.typed import open_frame

READERS = {".dta": "dta", ".sav": "sav", ".zsav": "sav", ".sas7bdat": "sas7bdat", ".xpt": "xport"}
STATA_TIMES = {
    r"%-?t?d.*": "days",
    r"%-?tc[hm:s._ap]+": "time of day",
    r"%-?tc.*": "milliseconds",
    r"%-?tm.*": "months",
    r"%-?tq.*": "quarters",
}
SPSS_TIMES = {r"[AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR": "seconds", r"[DM]?TIME": "duration"}
SAS_TIMES = {
    r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|(E|B|IS)8601D[NTXZ]|NLDATM\w*|EURDFDT": "seconds",
    r"TIME(AMPM)?|HHMM|MMSS|TOD|(E|B|IS)8601TM|NLTIME": "duration",
    r"(DDMMYY|MMDDYY|YYMMDD|YYMM|MMYY|YYQR?)[BCDNPS]?|MONYY|YYMON|(WORD|WEEK)DAT[EX]|JULIAN|(E|B|IS)8601DA|"
    r"DATE|NLDATE\w*|EURDF(DD|DE|MY|WDX|WKX)": "days",
}
"""What a number counts, by its display format. pyreadstat knows few of them, and cuts durations off at 24 hours."""


def open_statistical(path: Path, source: str, encoding: str | None) -> RawTable:
    import pyreadstat

    kind = READERS[path.suffix.lower()]
    read = partial(getattr(pyreadstat, f"read_{kind}"), path, encoding=encoding, disable_datetime_conversion=True)
    try:
        about = read(metadataonly=True)[1]
        check_shape(source, rows := about.number_rows or 0, about.number_columns)
        check_bytes(source, max(path.stat().st_size, rows * sum(about.variable_storage_width.values())))
        most = min(MAX_ROWS, MAX_CELLS // max(about.number_columns, 1)) + 1  # Not every file says how long it is.
        frame, about = read(row_limit=most) if kind == "xport" else read(row_limit=most, user_missing=True)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise InputError(f"{source} cannot be read as a {path.suffix} file: {error}. Export it again.") from None
    single = [name for name, kind in about.readstat_variable_types.items() if kind == "float" == frame[name].dtype]
    frame = frame.astype(dict.fromkeys(single, "float32"))  # So that Stata's 0.1 is 0.1, and not 0.100000001.
    missing = {name: tuple(codes) for name, codes in about.missing_user_values.items()}
    for name, ranges in about.missing_ranges.items():
        seen = frame[name].dropna().drop_duplicates().sort_values()
        missing[name] = tuple(_spelled(code) for at in ranges for code in seen[seen.between(at["lo"], at["hi"])])
    labels = {name: {_spelled(code): each[code] for code in each} for name, each in about.variable_value_labels.items()}
    for name, style in about.original_variable_types.items():
        for pattern, unit in {"dta": STATA_TIMES, "sav": SPSS_TIMES}.get(kind, SAS_TIMES).items():
            if re.fullmatch(rf"(?i)({pattern})[\d.]*", style or ""):
                own = [value for value in frame[name].unique() if name in missing and _spelled(value) in missing[name]]
                codes = frame[name][frame[name].isin(own)].map(_spelled)
                times = _times(frame[name].drop(codes.index).dropna(), unit, "1582-10-14" if kind == "sav" else "1960")
                frame[name] = pd.concat([times.astype(object), codes]) if len(codes) else times
                break
    for name in missing.keys() & labels.keys():
        # The code .a is not the grade labelled A, nor the code 9 the size labelled 9.
        taken = {label.lower() for code, label in labels[name].items() if code not in missing[name]}
        renamed = {code: f"code {code}" if code.lower() in taken else code for code in missing[name]}
        if frame[name].dtype == object or renamed.keys() != set(renamed.values()):
            # Beside letters, 1.0 would lose the label of 1.
            texts = {value: renamed.get(text := _spelled(value), text) for value in frame[name].dropna().unique()}
            frame[name], missing[name] = frame[name].map(texts), tuple(renamed.values())
    return replace(open_frame(frame, (), source), layout={"format": path.suffix}, missing=missing, labels=labels)


def _times(numbers: pd.Series, unit: str, epoch: str) -> pd.Series:
    if unit in ("duration", "time of day"):
        seconds = numbers if unit == "duration" else numbers / 1000 % 86_400
        return seconds.map(lambda s: f"{'-' * (s < 0)}{abs(s) // 3600:.0f}:{abs(s) // 60 % 60:02.0f}:{abs(s) % 60:09f}")
    steps = {"days": "D", "months": "M", "quarters": "3M", "milliseconds": "ms", "seconds": "ms"}[unit]
    counts = np.floor(numbers.to_numpy(float) * (1000 if unit == "seconds" else 1)).astype(f"timedelta64[{steps}]")
    return pd.Series((np.datetime64(epoch) + counts).astype("datetime64[us]"), numbers.index)


def _spelled(code: float | str) -> str:
    return code if isinstance(code, str) else f"{code:.15g}"
