"""Numbers as people write them: either decimal mark, thousands separators and a unit beside each."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from expectations.errors import InputError
from expectations.reading.parsing.cells import GAP_WORDS, GAPS, Cells, normalized
from expectations.reading.table import ColumnRule

CODE = r'^[\s\pZ="]*0\d+[\s\pZ"]*$'
"""Leading zeros carry no quantity."""
LONGEST_QUANTITY = 1e15
THOUSANDS_OR_DECIMAL = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"
NEGATIVE_IN_ACCOUNTS = (r"^\((.*\d.*)\)$", r"^(\d[\d.,' ]*[.,]\d+)-$")
"""(5) and 1.234,50-. A whole number before a dash is more often a grade or an open range."""
WITH_UNIT = (
    r"^(?P<sign>[+-]?)(?P<before>[$€£¥₹]|(?:EUR|USD|GBP|CHF) )? ?(?P<number>[+-]?[\d.,' ]*\d)"
    r"(?P<after> ?(?:[%$€£¥₹]|kg|km|cm|mm|mg|ml)| [\pL°][\pL\d/]{0,11})?$"
)
POINT_IF_NO_COMMA = "point if no comma"
"""In place of a decimal mark: 1.234 is what any program writes, but 1,234 is still in doubt."""
CLEAR_MAJORITY = 0.95
GLANCE = 500


@dataclass(frozen=True)
class Numbers:
    values: np.ndarray
    """One for each row."""
    stray: np.ndarray | None = None
    """Which of the distinct texts are neither a number nor a gap; None if there is no such text."""
    decimal: str | None = None
    unit: str | None = None


def read_numbers(cells: Cells, decimal: str | None, rule: ColumnRule | None = None) -> Numbers:
    """`decimal` settles a column whose own values do not. Under a stored `rule` they settle nothing."""
    decimal = decimal if pa.types.is_string(cells.array.type) else "."
    numbers = (not (rule and decimal == ",") and _plain(cells, decimal)) or _spelled(cells, decimal, rule)
    if cells.missing:
        numbers.values[np.isin(numbers.values, code_values(pd.Series(cells.missing)))] = np.nan
    return numbers


def code_values(text: pd.Series) -> np.ndarray:
    return pd.to_numeric(text.str.replace(",", ".").str.replace("−", "-"), errors="coerce").to_numpy(float)


def look_like_codes(cells: Cells, values: np.ndarray) -> bool:
    """Whole numbers with leading zeros or more digits than a float keeps, and a column of nothing but 2E3 and such."""
    if pa.types.is_floating(cells.array.type) or any((part % 1 > 0).any() for part in (values[:GLANCE], values)):
        return False
    if np.nanmin(values, initial=np.inf) >= LONGEST_QUANTITY:
        return bool(cells.text[cells.filled].str.isdigit().all())
    text = cells.array if pa.types.is_string(cells.array.type) else pa.array([], pa.string())
    like_powers = pc.all(pc.match_substring_regex(text[:GLANCE], r"^\d+[Ee]\d+$")).as_py()
    return bool(like_powers or pc.any(pc.match_substring_regex(text, CODE)).as_py())


def _plain(cells: Cells, decimal: str | None) -> Numbers | None:
    """The quick way, for a column that holds nothing but gaps and numbers as a program writes them."""
    array, mark = cells.array, None
    if pa.types.is_string(array.type):
        floats = _cast(array)
        if floats is None or (mark := _plain_mark(cells, decimal)) == ",":
            return None
    elif pa.types.is_timestamp(array.type) or pa.types.is_boolean(array.type):
        return None
    else:
        floats = array.cast(pa.float64(), safe=False)
    values = floats.to_numpy() + 0.0  # A copy of our own, in which -0.0 is 0.0, so that both get one key.
    return None if np.isinf(values).any() else Numbers(values, decimal=mark)


def _plain_mark(cells: Cells, decimal: str | None) -> str | None:
    """The decimal mark of plain numbers. One such as 0.5 shows it, but 1.234 does not, and nor does the gap "n.a."."""
    for text in (cells.array[:GLANCE], cells.array):
        pointed = text.filter(pc.match_substring(text, "."))
        if not len(pointed):
            continue
        with_digit, doubtful = (pc.match_substring_regex(pointed, shape) for shape in (r"\d", THOUSANDS_OR_DECIMAL))
        if pc.any(pc.and_not(with_digit, doubtful)).as_py():
            return "."
    if not len(pointed) or not pc.any(doubtful).as_py():
        return None
    return _settle(cells, np.array(pc.match_substring_regex(cells.untidied, THOUSANDS_OR_DECIMAL)), decimal)


def _cast(text: pa.ChunkedArray) -> pa.ChunkedArray | None:
    def without_gaps(part: pa.ChunkedArray) -> pa.ChunkedArray:
        return pc.if_else(pc.is_in(part, pa.array([*GAPS, *GAP_WORDS, "NA"])), None, part)

    try:
        glance = without_gaps(text[:GLANCE]).cast(pa.float64())
        return (text if glance.null_count == text[:GLANCE].null_count else without_gaps(text)).cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _spelled(cells: Cells, decimal: str | None, rule: ColumnRule | None) -> Numbers:
    text = normalized(cells.text, "NFKC").str.replace("−", "-").str.replace("’", "'")
    for negative in NEGATIVE_IN_ACCOUNTS:
        text = text.str.replace(negative, r"-\1", regex=True)
    text, unit, foreign = _without_unit(text, cells, rule)
    by_point, by_comma = _convert(text, ".", ","), _convert(text, ",", ".")
    only_point, only_comma = np.isnan(by_comma) & ~np.isnan(by_point), np.isnan(by_point) & ~np.isnan(by_comma)
    doubtful = ~np.isnan(by_point + by_comma) & (by_point != by_comma)
    stray = cells.filled & (foreign | (np.isnan(by_point) & np.isnan(by_comma)))

    points, commas = cells.counts[only_point].sum(), cells.counts[only_comma].sum()
    mark = None
    if max(points, commas) > CLEAR_MAJORITY * (points + commas):
        mark = "." if points > commas else ","
    if rule and doubtful.any():
        mark = _settle(cells, doubtful, None if mark == {",": "."}.get(decimal or "", ",") else decimal)
    elif not mark and doubtful.any() and cells.counts[stray].sum() <= cells.counts[cells.filled].sum() / 2:
        mark = _settle(cells, doubtful, decimal)
    values = np.where(only_comma | (doubtful & (mark == ",")), by_comma, by_point) + 0.0
    return Numbers(values[cells.index], stray if stray.any() else None, mark, unit)


def _settle(cells: Cells, doubtful: np.ndarray, decimal: str | None) -> str:
    if decimal in (".", ","):
        return decimal
    if decimal == POINT_IF_NO_COMMA and not cells.text[doubtful].str.contains(",").any():
        return "."
    raise InputError(
        f"{cells.example(doubtful)}, in which the mark may separate thousands or decimals.\n"
        'Name the decimal mark in the spec, as in `read: {decimal: ","}` or `read: {decimal: "."}`.'
    )


def _convert(text: pd.Series, decimal: str, thousands: str) -> np.ndarray:
    grouped = rf"[1-9]\d{{0,2}}(?:(?:[{thousands}]\d\d)*(?:[{thousands}]\d{{3}})+|(?:[ ']\d{{3}})+)"
    fits = text.str.fullmatch(rf"[+-]?(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?")
    plain = text[fits].str.replace(f"[{thousands} ']", "", regex=True).str.replace(decimal, ".")
    values = np.full(len(text), np.nan)
    values[fits.to_numpy()] = pa.array(plain).cast(pa.float64())
    return np.where(np.isfinite(values), values, np.nan)


def _without_unit(text: pd.Series, cells: Cells, rule: ColumnRule | None) -> tuple[pd.Series, str | None, np.ndarray]:
    """The text without the column's unit, that unit, and which texts bear another: 3 t must not become 3 kg."""
    parts = pc.extract_regex(pa.array(text), WITH_UNIT).flatten()
    sign, before, number, after = (pd.Series(part.fill_null(""), dtype="str") for part in parts)
    units = (before + after).str.strip()
    bears = (units != "").to_numpy()
    if rule and not rule.unit:  # A spreadsheet shows a sign such as $ or % that it does not store.
        return text.mask(bears, sign + number), None, bears & ~units.isin([*"%$€£¥₹"]).to_numpy()
    common = units[bears].nunique() == 1 and cells.counts[bears].sum() > cells.counts[cells.filled].sum() / 2
    unit = rule.unit if rule else units[bears].iloc[0] if common else None
    return text.mask(units == unit, sign + number), unit, bears & (units != unit).to_numpy()
