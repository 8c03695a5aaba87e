"""When two rows are the same row. Workspaces store these numbers, so they must never change."""

import numpy as np
import pandas as pd


def digests(frame: pd.DataFrame) -> np.ndarray:
    """A 64-bit digest of each row's values, whatever the order of the columns."""
    if frame.columns.empty:
        return np.zeros(len(frame), dtype=np.uint64)
    return pd.util.hash_pandas_object(frame[sorted(frame.columns)], index=False).to_numpy()
