"""What each model would do at the spec's capacity, on the held-out rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from audits.data.records import Records
from audits.evidence import ModelEvidence
from audits.scorers import Candidate, Existing, Scorer
from riskmodels.metrics.allocation import hit_rate, top_share
from riskmodels.metrics.group_rates import group_rates, impact_ratios
from riskmodels.metrics.ranking import Estimate, auc

AVOIDING_AUC = 0.45  # Below 0.5 by a margin, so that decisions unrelated to risk still count as inspections.


def label(model: Scorer) -> str:
    """A model's title, with the setting that places it on its frontier."""
    settings = model.settings if isinstance(model, Candidate) else {}
    weights = [f"fairness weight {settings[name]:g}" for name in ("penalty", "theta") if name in settings]
    return " at ".join([model.title, *weights])


@dataclass(frozen=True)
class Capacity:
    """Acts on the same share of the held-out rows with each model, so that they can be compared."""

    evidence: ModelEvidence
    reference: Candidate | Existing
    """What the price is reckoned against: what the organisation has in use, else our best on the validation rows."""

    @property
    def records(self) -> Records:
        return self.evidence.records

    @cached_property
    def approves(self) -> bool:
        """Whether past decisions chose the safe rows, as a lender does, and not the risky, as an inspector does."""
        rows = self.records.held_out & ~np.isnan(self.reference.risk)
        return auc(self.records.tested[rows], self.reference.risk[rows], self.records.weights_of(rows)) < AVOIDING_AUC

    @property
    def reference_name(self) -> str:
        return label(self.reference).lower()

    @property
    def actions(self) -> str:
        return self.records.spec.words.chosen

    @property
    def is_benefit(self) -> bool:
        """Whether being chosen is good for the subject."""
        return self.records.spec.fairness.is_good(safe=self.approves)

    @property
    def good_result(self) -> str:
        return self.actions if self.is_benefit else f"not {self.actions}"

    @property
    def meaning(self) -> str:
        return (
            f"Being {self.actions} counts as a {'benefit' if self.is_benefit else 'burden'} (`fairness.flagged`), so "
            f"an impact ratio is a group's share {self.good_result}, over that of the group that fares best."
        )

    @property
    def rule(self) -> str:
        end = "safest" if self.approves else "riskiest"
        return f"the {100 * self.records.capacity:.3g}% of held-out {self.records.spec.words.rows} that it ranks {end}"

    def cases(self, model: Scorer) -> Estimate:
        """Per action."""
        rows = self._rows(model)
        return self._hit_rate(rows, self._chosen(model, rows))

    def price(self, model: Scorer) -> Estimate:
        """Cases per action, less those of the reference on the same rows."""
        rows = self._rows(model)
        return self._hit_rate(rows, self._chosen(model, rows), self._chosen(self.reference, rows))

    def rates(self, model: Scorer) -> dict[str, pd.DataFrame]:
        """For each attribute, how often its groups get the good result, and their impact ratios."""
        return {name: impact_ratios(rates) for name, rates in self.shares(model, chosen=self.is_benefit).items()}

    def shares(self, model: Scorer, *, chosen: bool = True) -> dict[str, pd.DataFrame]:
        """For each attribute, how often its groups are chosen, or else passed over."""
        rows = self._rows(model)
        picked, entities = self._chosen(model, rows), self.records.entities_of(rows)
        return {
            name: group_rates(picked if chosen else 1 - picked, values, entities, weight=self.records.weights_of(rows))
            for name, values in self.records.sensitive[rows].items()
        }

    def calibration(self, model: Scorer) -> dict[str, pd.DataFrame]:
        """For each attribute, its groups' mean `risk` beside the rate of their `outcome`."""
        rows = self._rows(model)
        both, weight = (
            {
                "risk": np.where(model.is_probability, model.risk[rows], np.nan),
                "outcome": self._outcomes(rows).mean(axis=0),
            },
            self.records.weights_of(rows),
        )
        return {
            name: pd.DataFrame({key: group_rates(each, values, weight=weight)["rate"] for key, each in both.items()})
            for name, values in self.records.sensitive[rows].items()
        }

    def _hit_rate(self, rows: np.ndarray, chosen: np.ndarray, against: np.ndarray | None = None) -> Estimate:
        entities, weight = self.records.entities_of(rows), self.records.weights_of(rows)
        return hit_rate(self._outcomes(rows), chosen, against=against, groups=entities, weight=weight)

    def _rows(self, model: Scorer) -> np.ndarray:
        rows = self.records.held_out & ~np.isnan(model.risk + self.reference.risk)
        return rows & self.records.observed if self.evidence.drawn_outcomes is None else rows

    def _chosen(self, model: Scorer, rows: np.ndarray) -> np.ndarray:
        priority = -model.risk[rows] if self.approves else model.risk[rows]
        return top_share(priority, self.records.capacity, self.records.weights_of(rows))

    def _outcomes(self, rows: np.ndarray) -> np.ndarray:
        drawn = self.evidence.drawn_outcomes
        return self.records.outcome[None, rows] if drawn is None else drawn[:, rows[self.records.held_out]]
