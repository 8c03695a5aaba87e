"""What earlier runs left behind, as plain data."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from audits.results import Finding, Severity
from expectations.reading.table import Table

if TYPE_CHECKING:
    from riskmodels.base import TableClassifier
    from riskmodels.metrics.ranking import Estimate

JUDGEMENT_COLUMNS = ["key", "fingerprint", "answer", "true_category", "declared", "score"]
State = Literal["open", "fixing", "accepted", "resolved"]


@dataclass(frozen=True)
class Backtest:
    """Rows with outcomes from the last run that raised no doubt, none of which the champion was fitted on."""

    frame: pd.DataFrame
    lines: pd.DataFrame
    """For each of them, the champion's line of a ledger."""
    until: pd.Timestamp | None
    """The latest period that the champion had been judged on then; None if it had just been accepted."""


@dataclass(frozen=True)
class Undone:
    version: str
    rows: pd.DataFrame
    """A sample of the training rows that were new in it."""
    data_digest: str


@dataclass(frozen=True)
class Champion:
    """The model in use when the run began."""

    version: str
    candidate: str
    features: list[str]
    seen: np.ndarray
    """For each of today's rows, whether it was on the training side of the champion's split."""
    risk: np.ndarray | None = None
    """Its risk for each of today's rows; None where only the data is checked."""
    reference_risk: np.ndarray | None = None
    """Its risk for each row of the reference sample."""
    model: TableClassifier | None = None
    seen_by_chance: float = 0.0
    """The share of new rows that would pass for seen, since their values happen to equal a training row's."""
    ledger: pd.DataFrame | None = None
    """Its track record so far."""
    tested_auc: Estimate | None = None
    """What it reached in the test that it passed."""
    backtest: Backtest | None = None
    undone: tuple[Undone, ...] = ()
    """The versions that took its place and were rolled back."""


@dataclass(frozen=True)
class Answer:
    """What a person said of a finding. It is free text, so it goes only where rows may go."""

    finding: str
    """Its identity across runs."""
    state: State
    owner: str
    due: date | None
    until: date | None
    """The last day on which it counts as accepted."""
    text: str
    account: str
    given_at: datetime
    run_id: str
    """The latest run that had raised the finding. The next three are as that run had them."""
    summary: str
    severity: Severity
    size: float | None


@dataclass(frozen=True)
class EarlierRun:
    run_id: str
    started: datetime
    source: str
    rows: int


@dataclass(frozen=True)
class History:
    reference: Table | None = None
    """The spec's `shift.reference`, else a sample of the champion's training rows."""
    champion: Champion | None = None
    findings: tuple[Finding, ...] | None = None
    """The last run's findings; None on a first run."""
    last_run: EarlierRun | None = None
    """The run that raised them."""
    score_ledger: pd.DataFrame | None = None
    """The existing score's track record so far."""
    accepted_leaks: frozenset[str] = frozenset()
    """Columns that look like leaks, but which a person has let a champion read."""
    answers: dict[str, Answer] = field(default_factory=dict)
    """The latest to each finding, by its identity."""
    approvals: int = 0
    """How many approvals the workspace requires of a promotion, whatever this copy of the spec says."""
    judgements: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=JUDGEMENT_COLUMNS))
    """The latest answer (confirmed, correct or unsure) on each judged record, with the queue's key and fingerprint."""
