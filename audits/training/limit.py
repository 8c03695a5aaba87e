"""Whether a model keeps the fairness limit, on all the rows that it was not fitted on."""

from collections.abc import Iterator

import numpy as np

from audits.data.records import Records
from audits.evidence import Doubt
from audits.measures import parity_of_large_groups
from audits.scorers import Scorer
from expectations.messages import listed
from riskmodels.metrics.groups import MIN_ROWS, large_groups
from riskmodels.metrics.parity import Parity
from riskmodels.metrics.ranking import Z_95
from riskmodels.metrics.weights import effective_size

FAR_ABOVE = 0.1
"""Of sensitive AUC. A model at the limit stays within it once about 35 rows of a group can judge it."""


def breach(records: Records, scorer: Scorer) -> Parity | None:
    """Its parity, if even the lower bound is above the limit. A model tuned to the limit would else fail by chance."""
    limit = records.spec.fairness.max_sensitive_auc
    if limit is None or not records.roles.sensitive:
        return None
    gaps = parity_of_large_groups(records, scorer.risk)
    return gaps if gaps.low > limit else None


def doubts_on_limit(records: Records, scorer: Scorer) -> Iterator[Doubt]:
    """A limit that is not clearly broken has not yet been kept."""
    limit = records.spec.fairness.max_sensitive_auc
    if limit is None:
        return
    if not records.roles.sensitive:
        yield Doubt(
            "limit_unchecked", "The spec sets a fairness limit, but names no `sensitive` column to judge it by."
        )
        return
    table = parity_of_large_groups(records, scorer.risk).table.set_index(["attribute", "group"])
    # A handful of rows can agree by chance, which would pass for precision. This is the error under parity.
    high = np.fmax(table["high"], table["auc"] + Z_95 / np.sqrt(12 * table["n"] * _effective_share(records, scorer)))
    unsure = [
        group for group, large in _groups(records).items() if large and not high.get(group, 1) <= limit + FAR_ABOVE
    ]
    if unsure:
        yield Doubt(
            "limit_unsure",
            f"Too few rows or entities that it was not fitted on are of {_named(unsure)}, so it may be far above the "
            f"fairness limit of {limit:g}.",
        )


def _effective_share(records: Records, scorer: Scorer) -> float:
    weight = records.weights_of(~np.isnan(scorer.risk))
    return 1.0 if weight is None else effective_size(weight) / len(weight)


def too_small_to_judge(records: Records) -> str:
    """A sentence that names the groups to which the limit is not applied; empty if there are none."""
    small = [group for group, large in _groups(records).items() if not large]
    if records.spec.fairness.max_sensitive_auc is None or not small:
        return ""
    return f"The fairness limit was not applied where a group or the rest has under {MIN_ROWS} rows: {_named(small)}."


def _groups(records: Records) -> dict[tuple[str, str], bool]:
    return {
        (str(name), group): large
        for name, values in records.sensitive.items()
        for group, large in large_groups(values).items()
    }


def _named(groups: list[tuple[str, str]]) -> str:
    return listed((f'{name} "{group}"' for name, group in groups), most=20)
