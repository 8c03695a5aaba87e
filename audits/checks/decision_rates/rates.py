"""The two rates of each group of one sensitive column."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from audits.checks.fairness.tables import named
from audits.data.records import Records
from audits.formats import percent
from expectations.messages import shown
from riskmodels.metrics.group_rates import group_rates, large_shares
from riskmodels.metrics.groups import FEWEST_SHOWN


@dataclass(frozen=True)
class Rates:
    """Both tables come from `group_rates`. Nobody chose the rows that were tested at random, so they are in neither."""

    attribute: str
    chosen: pd.DataFrame
    """Among the rows with a decision, also those whose outcome is pending."""
    hits: pd.DataFrame
    """The share with the outcome among the chosen whose outcome has settled."""

    @classmethod
    def of(cls, records: Records, attribute: str) -> Self:
        chosen, hits = (
            group_rates(
                np.where(records.random, np.nan, happened),
                records.sensitive[attribute],
                records.entities,
                weight=records.weights,
            )
            for happened in (records.decision, records.outcome)
        )
        # The tests are exact, so chance decides what is clear, and no number of rows.
        judged = chosen["judged"] | (large_shares(chosen) & chosen["testable"])
        return cls(attribute, chosen.assign(judged=judged), hits)

    @property
    def comparable(self) -> bool:
        return bool(self.chosen["judged"].sum() >= 2)

    def in_words(self, records: Records, first: str, second: str) -> str:
        chosen, hits = (table.loc[[first, second]] for table in (self.chosen, self.hits))
        one, other = _told_apart(chosen["rate"])
        words = (
            f'{named(self.attribute, first)} was {chosen_as(records)} {one} of the time, and "{shown(second)}" {other}.'
        )
        if (hits["n"] >= FEWEST_SHOWN).all():
            shares = " and ".join(_told_apart(hits["rate"]))
            words += f" Of those {records.spec.words.chosen}, {shares} had {records.spec.outcome_name}."
        return words


def chosen_as(records: Records) -> str:
    """The spec's word, else one that suits both a search and a loan."""
    return records.spec.words.decision or f"chosen ({records.roles.decision})"


def _told_apart(shares: pd.Series) -> list[str]:
    """With a decimal where whole percents would hide the difference."""
    words = [percent(share) for share in shares]
    return words if len(set(words)) > 1 else [f"{share:.1%}" for share in shares]
