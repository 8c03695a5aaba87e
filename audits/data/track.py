"""A scorer's track record: the risks that it gave, beside the outcomes that followed, over all runs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from audits.data.periods import BATCHES, MOST_PERIODS, counted_in, period_name, periods_of
from audits.data.records import Records
from audits.evidence import Evidence
from audits.false_alarms import SHARES
from audits.scorers import Existing, Scorer, existing_score, existing_scorer
from expectations.digests import digests
from riskmodels.metrics.monitoring import Fall, Tally
from riskmodels.metrics.ranking import Estimate

WINDOWS_A_LOOK = 3
"""The windows that end with one period overlap so much that they give chance about three tries."""
UNCHANGED = 0.9
"""Rows come again if this share of them kept their risk and outcome. If fewer did, their ids were only used again."""
LATE, MOST_UNSETTLED = 0.1, 0.3
"""A period is judged once it lacks hardly more outcomes than the most complete one does, and has most of its own."""


def critical_value(test: str) -> float:
    """The z at which one monthly look uses up the test's share of false alarms."""
    return float(-ndtri(SHARES[test] / WINDOWS_A_LOOK))


def ledger_of(records: Records, risk: np.ndarray, *, accepted: bool = False) -> pd.DataFrame:
    """A line for each row that has a risk. The `accepted` ones show what the scorer did when it was put in use."""
    undated = counted_in(records) == BATCHES or records.time is None
    lines = pd.DataFrame(
        {
            "key": records.keys,
            "entity": records.keys if records.entities is None else records.entities,
            "time": pd.Timestamp(0) if undated else np.asarray(records.time),
            "risk": risk,
            "outcome": records.outcome,
            "weight": 1.0 if records.weights is None else records.weights,
            "tested": records.decision != 0,
            "accepted": accepted,
            "dated": not undated,
        }
    )
    # With the time, an id that starts again in each period does not pass for the same row.
    lines["key"] = digests(lines[["key", "time"]])
    return lines.dropna(subset=["risk"] if accepted else ["risk", "time"])


def brought_up_to_date(earlier: pd.DataFrame | None, today: pd.DataFrame) -> pd.DataFrame:
    """Today's lines take the place of earlier ones for the same rows, so late outcomes and corrections count."""
    earlier = today.iloc[:0] if earlier is None else earlier
    accepted, later = earlier[earlier["accepted"]], earlier[~earlier["accepted"]]
    today = today[~_comes_again(today, accepted)]
    if today.empty:
        return earlier
    later = later[later["dated"] == today["dated"].iloc[0]]
    if today["dated"].iloc[0]:
        later = later[~later["time"].dt.normalize().isin(today["time"].dt.normalize().unique())]
    else:
        again = _comes_again(today, later)
        batch = (later["time"].max() if len(later) else pd.Timestamp(0)) + pd.Timedelta(days=1)
        first_seen = later.groupby("key")["time"].max().reindex(today["key"]).to_numpy()
        today = today.assign(time=np.where(again, first_seen, batch.to_datetime64()))
        later = later[~later["key"].isin(today["key"][again])]
    return pd.concat([accepted, later, today], ignore_index=True)


def _comes_again(today: pd.DataFrame, earlier: pd.DataFrame) -> np.ndarray:
    """Which of today's lines the earlier ones hold too."""
    once = [lines.drop_duplicates("key", keep=False) for lines in (today, earlier)]
    both = once[0].merge(once[1], on="key", suffixes=("", "_then"))
    kept_outcome = (both["outcome"] == both["outcome_then"]) | both["outcome_then"].isna()
    unchanged = np.isclose(both["risk"], both["risk_then"]) & kept_outcome
    shared = today["key"].isin(earlier["key"]).to_numpy()
    # In a coarse table without ids, most rows share their key with others, and new rows only look like old ones.
    return shared & bool(len(both) > shared.sum() / 2 and unchanged.mean() >= UNCHANGED)


@dataclass(frozen=True)
class Track:
    """The ledger by period. The rows on which the scorer was accepted, if there are any, are the first period."""

    ledger: pd.DataFrame
    counts: str | None
    clustered: bool
    tested_auc: Estimate | None = None
    """Stands in for the accepted rows of a champion whose release did not keep them."""
    judged_until: pd.Timestamp | None = None
    """The time of the latest outcome that earlier runs had."""
    late: float = LATE

    @classmethod
    def of(cls, records: Records, scorer: Scorer, earlier: pd.DataFrame | None, auc: Estimate | None = None) -> Self:
        ledger = brought_up_to_date(earlier, ledger_of(records, scorer.risk))
        # An AUC among the tested says nothing about rows that were chosen in another way.
        stands_in = not ledger["accepted"].any() and records.tested.all()
        until = None if earlier is None else earlier["time"][earlier["outcome"].notna()].max()
        return cls(ledger, counted_in(records), records.entities is not None, auc if stands_in else None, until)

    @cached_property
    def _starts(self) -> pd.Series:
        later = self.ledger["time"][~self.ledger["accepted"]]
        return periods_of(later, self.counts).reindex(self.ledger.index)

    @cached_property
    def unsettled(self) -> list[pd.Timestamp]:
        """The periods whose outcomes are too incomplete to judge, since the early ones need not be typical."""
        tested = self.ledger["tested"]
        lacking = self.ledger["outcome"].isna()[tested].groupby(self._starts[tested]).mean()
        usual = lacking.min() if len(lacking) > 1 else 0
        return list(lacking.index[lacking > min(usual + self.late, MOST_UNSETTLED)])

    @cached_property
    def starts(self) -> list[pd.Timestamp | None]:
        """Of the periods that are judged; None for the accepted rows."""
        known = self._starts[self.ledger["outcome"].notna()].dropna()
        later = sorted(set(known.unique()) - set(self.unsettled))[-MOST_PERIODS:]
        return [None] * self.first + later

    @property
    def first(self) -> int:
        """The first period in use."""
        return int(self.ledger["accepted"].any())

    @cached_property
    def lines(self) -> pd.DataFrame:
        """Those that are judged, each with the number of its `period`."""
        numbers = pd.DatetimeIndex(self.starts[self.first :]).get_indexer(self._starts)
        period = np.select([self.ledger["accepted"], numbers >= 0], [0, numbers + self.first], -1)
        waiting = self.ledger["tested"] & self.ledger["outcome"].isna()
        return self.ledger.assign(period=period)[(period >= 0) & ~waiting]

    @cached_property
    def tally(self) -> Tally:
        period, risk, outcome, entity, weight = (
            self.lines[name].to_numpy() for name in ("period", "risk", "outcome", "entity", "weight")
        )
        return Tally.of(period, risk, outcome, entity if self.clustered else None, weight)

    @cached_property
    def fall(self) -> Fall | None:
        return self.tally.fall(critical_value("performance_fell"), self.tested_auc)

    @property
    def aucs(self) -> dict[pd.Timestamp | None, Estimate]:
        """By the start of each period that has one."""
        aucs = {start: self.tally[[period]].auc() for period, start in enumerate(self.starts)}
        return {start: auc for start, auc in aucs.items() if not np.isnan(auc.value)}

    @property
    def impatient(self) -> Track:
        """With every period that has most of its outcomes. The rest can tilt their figures, but not fake a collapse."""
        return replace(self, late=MOST_UNSETTLED)

    def is_new(self, period: int) -> bool:
        """Whether no earlier run could have judged it."""
        start = self.starts[period]
        return start is not None and (pd.isna(self.judged_until) or start > self.judged_until)

    def since(self, start: pd.Timestamp | None) -> Track:
        """From the period that holds this time on. None stands for the accepted rows."""
        earlier = [each for each in self.starts if each is not None and start is not None and each <= start]
        return Track(self.ledger[self._starts >= earlier[-1]], self.counts, self.clustered) if earlier else self

    def name(self, start: int, stop: int) -> str:
        """Of a run of periods, to follow "in"."""
        ends = dict.fromkeys([self.starts[start], self.starts[stop - 1]])
        if self.counts == BATCHES and self.starts == list(ends):
            return "these rows"
        return " to ".join("the rows on which it was accepted" if end is None else self.called(end) for end in ends)

    def called(self, start: pd.Timestamp) -> str:
        return period_name(start, self.counts)


def score_track(evidence: Evidence) -> tuple[Existing, Track] | None:
    """Of what the organisation has in use. A column counts as accepted on the spec's reference table.

    A model does not, since it was probably fitted on those rows, where even a sound one does somewhat better.
    """
    records, history = evidence.records, evidence.history
    if (score := existing_scorer(records)) is None or records.roles.outcome is None:
        return None
    earlier, reference = history.score_ledger, history.reference
    if (
        score.column
        and records.spec.shift.reference
        and reference
        and set(records.roles.required) <= set(reference.frame)
    ):
        before = Records(records.spec, reference)
        accepted = ledger_of(before, (existing_score(before) or score).risk, accepted=True)
        earlier = pd.concat([accepted, None if earlier is None else earlier[~earlier["accepted"]]], ignore_index=True)
    return score, Track.of(records, score, earlier)


def champion_track(evidence: Evidence, incumbent: Scorer) -> Track:
    champion = evidence.history.champion
    assert champion is not None
    return Track.of(evidence.records, incumbent, champion.ledger, champion.tested_auc)
