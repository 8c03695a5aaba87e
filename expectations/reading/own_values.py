"""A table's own values, as pandas would read them: what a model that was fitted elsewhere expects."""

import pandas as pd
import pyarrow as pa

from expectations.reading.parsing.cells import Cells, Parsed

PANDAS_GAPS = ("", "#N/A", "#N/A N/A", "#NA", "<NA>", "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null")
"""The defaults of `pandas.read_csv`, less its spellings of a C library's NaN."""
TRUTHS = {"True": True, "TRUE": True, "true": True, "False": False, "FALSE": False, "false": False}


def own_values(cells: Cells, parsed: Parsed, *, untyped: bool) -> pd.Series:
    """Words stay words, and codes for a gap stay codes. An `untyped` format, such as CSV, holds nothing but text."""
    values = cells.array.to_pandas()
    if not (untyped and pa.types.is_string(cells.array.type)):
        return values
    text = values.mask(values.isin(PANDAS_GAPS))
    distinct, rule = pd.Series(text.dropna().unique(), dtype="str"), parsed.rule
    if len(distinct) and distinct.isin(TRUTHS).all():
        return text.astype(object).map(TRUTHS)
    if rule.type != "numeric" and distinct.str.match(r"0\d").any():  # A code, such as a postcode.
        return text
    if rule.decimal != "," and pd.to_numeric(distinct, errors="coerce").notna().all():
        return pd.to_numeric(text)
    # Its owner, too, had to tell pandas of a decimal comma, or of a word for a gap among numbers.
    return pd.Series(parsed.values) if rule.type == "numeric" and not (rule.yes_no or rule.unit) else text
