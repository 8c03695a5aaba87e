"""What the workspace keeps in order to watch a model or a score from run to run."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from audits.audit import Audit
from audits.data.history import Backtest
from audits.data.records import Records
from audits.data.track import ledger_of, score_track
from audits.evidence import ModelEvidence
from audits.scorers import Candidate
from audits.training.backtest import backtest_of
from flows.errors import stored
from flows.files import read_parquet, replacing
from flows.workspace.layout import Workspace

FORMAT = 1
OF_THE_TABLE = "table:"
"""Keeps a backtest's own columns apart from its ledger's, in the one file that holds both."""


@dataclass(frozen=True)
class Tracks:
    """One spec's ledgers and backtests. A model's are named after the run that registered it."""

    folder: Path

    @classmethod
    def of(cls, workspace: Workspace, slug: str) -> Self:
        return cls(workspace.tracks(slug))

    def ledger(self, name: str) -> pd.DataFrame | None:
        return self._read(f"{name}.ledger")

    def score_ledger(self, records: Records) -> pd.DataFrame | None:
        return self.ledger(_score_name(records)) if records.model or records.roles.score else None

    def backtest(self, name: str) -> Backtest | None:
        if (both := self._read(f"{name}.backtest")) is None:
            return None
        own = both.columns.str.startswith(OF_THE_TABLE)
        frame = both.loc[:, own].rename(columns=lambda column: column.removeprefix(OF_THE_TABLE))
        until = both["until"].iloc[0]
        return Backtest(frame, both.loc[:, ~own].drop(columns="until"), None if pd.isna(until) else until)

    def start(self, name: str, contest: ModelEvidence, model: Candidate) -> None:
        """A newly registered model's record opens with the rows on which it was tested."""
        records = contest.records
        self._write(f"{name}.ledger", ledger_of(records, np.where(records.held_out, model.risk, np.nan), accepted=True))
        self._keep_backtest(name, backtest_of(records, model, None))

    def carry_on(self, audit: Audit, champion_name: str | None) -> None:
        """Add this run's rows to the records of what was in use."""
        if score := score_track(audit.evidence):
            self._write(f"{_score_name(audit.evidence.records)}.ledger", score[1].ledger)
        contest = audit.contest
        if champion_name and contest and contest.incumbent and contest.track:
            self._write(f"{champion_name}.ledger", contest.track.ledger)
            if contest.is_sound:
                self._keep_backtest(champion_name, backtest_of(contest.records, contest.incumbent, contest.track))

    def _keep_backtest(self, name: str, backtest: Backtest | None) -> None:
        if backtest:
            both = backtest.frame.add_prefix(OF_THE_TABLE).join(backtest.lines).assign(until=backtest.until)
            self._write(f"{name}.backtest", both)

    def _read(self, name: str) -> pd.DataFrame | None:
        if not (path := self.folder / f"{name}.parquet").exists():
            return None
        with stored(path):
            return read_parquet(path)

    def _write(self, name: str, frame: pd.DataFrame) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        frame = frame.reset_index(drop=True)
        frame.attrs = {"format": FORMAT}
        with replacing(self.folder / f"{name}.parquet", private=True) as file:
            file.write(frame.to_parquet())


def _score_name(records: Records) -> str:
    """A new version starts a new record, as does a score that is read in another way or against another outcome."""
    columns = records.spec.columns
    meaning = columns.model_dump_json(include={"score", "outcome", "time", "weight"}, exclude_defaults=True)
    if model := records.model:
        meaning += model.settings.model_dump_json(include={"higher", "probability"})
        meaning += model.about.get("model_uuid", model.about["source"])
    return f"score-{hashlib.sha256(meaning.encode()).hexdigest()[:16]}"
