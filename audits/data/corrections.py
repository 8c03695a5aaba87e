"""Inspectors' judgements: which of today's rows they concern, and the labels that they correct."""

from dataclasses import replace

import numpy as np
import pandas as pd

from audits.data.fingerprints import doubted_column, matching_rows
from audits.data.records import Records
from expectations.spelling import spelled_as


def as_hex(numbers: np.ndarray) -> list[str]:
    return [f"{number:016x}" for number in numbers.tolist()]


def attach(records: Records, judgements: pd.DataFrame) -> pd.DataFrame:
    """The latest judgement that holds for a row, with the row's `position`, and whether it is `alone` in fitting it."""
    pairs = matching_rows(records, judgements["fingerprint"].tolist()).sort_values(["number", "position"])
    alone = ~pairs["number"].duplicated(keep=False)
    attached = judgements.iloc[pairs["number"]].assign(position=pairs["position"].to_numpy(), alone=alone.to_numpy())
    return attached.drop_duplicates("position", keep="last").reset_index(drop=True)


def corrections(records: Records, attached: pd.DataFrame) -> pd.DataFrame:
    """The confirmed judgements on fitting rows. Of identical rows without an id, nobody knows which was inspected."""
    return attached[(attached["answer"] == "confirmed") & attached["alone"] & records.fitting[attached["position"]]]


def corrected(records: Records, judgements: pd.DataFrame) -> Records:
    """The records as training sees them. A wrong category without a true one becomes a gap; a wrong outcome flips."""
    fixes, column = corrections(records, attach(records, judgements)), doubted_column(records)
    if fixes.empty:
        return records
    values, rows = records.frame[column].copy(), fixes["position"].to_numpy()
    if records.roles.category:
        levels = values.cat.categories
        true = fixes["true_category"].map(lambda level: spelled_as(level, levels) or level, na_action="ignore")
        values = values.cat.add_categories(sorted(set(true.dropna()) - set(levels)))
        values.iloc[rows] = true.to_numpy(dtype=object, na_value=np.nan)
    else:
        values.iloc[rows] = 1 - values.iloc[rows]
    frame = records.frame.copy(deep=False)
    frame[column] = values
    return replace(records, table=replace(records.table, frame=frame), uncorrected=records)
