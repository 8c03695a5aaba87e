"""How far a score tells groups apart."""

import pandas as pd


def as_groups(sensitive_features: pd.DataFrame) -> pd.DataFrame:
    """Each sensitive column as a category of text, with gaps as "unknown"."""
    return sensitive_features.astype("str").fillna("unknown").astype("category")
