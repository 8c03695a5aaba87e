"""What the workspace keeps about a champion's training rows, so that comparisons and shift can leave them out."""

import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from audits.data.history import Champion
from audits.data.records import Records
from audits.scorers import Candidate
from expectations.digests import digests
from expectations.reading.table import ColumnRule, Table
from flows.errors import stored
from flows.files import keep_private, read_parquet, replace_text
from flows.workspace.layout import Workspace

FORMAT = 2
REFERENCE_ROWS = 20_000  # They show a shift far smaller than any that is reported.


@dataclass(frozen=True)
class Baseline:
    """`keys` digest the `key_columns` of every row on the training side of the model's split."""

    version: str
    candidate: str
    features: list[str]
    key_columns: list[str]
    keys: np.ndarray
    reference: Table

    @classmethod
    def of(cls, records: Records, candidate: Candidate, version: str) -> Self:
        training = np.flatnonzero(records.training_side)
        sample = np.sort(np.random.default_rng(records.spec.seed).permutation(training)[:REFERENCE_ROWS])
        kept = [name for name in records.frame.columns if name not in records.roles.ignore]
        frame, rules = records.frame[kept].iloc[sample].reset_index(drop=True), records.table.rules
        reference = Table(
            frame, {name: rules[name] for name in kept}, "the champion's training rows", records.table.digest
        )
        # With the time, an id that starts again in each period does not pass for a record already seen.
        key_columns = list(dict.fromkeys([*records.key_columns, *filter(None, [records.roles.time])]))
        keys = digests(records.frame[key_columns])[training]
        return cls(version, candidate.name, candidate.model.encoder_.names, key_columns, keys, reference)

    def champion(self, frame: pd.DataFrame) -> Champion:
        """Rows that cannot be recognised count as unseen, which can only favour the champion."""
        recognisable = set(self.key_columns) <= set(frame.columns)
        seen = (
            np.isin(digests(frame[self.key_columns]), self.keys) if recognisable else np.zeros(len(frame), dtype=bool)
        )
        repeated = float(pd.Index(self.keys).duplicated(keep=False).mean())
        return Champion(self.version, self.candidate, self.features, seen, seen_by_chance=repeated)


@dataclass(frozen=True)
class Baselines:
    """One spec's baselines, each in a folder named after the run that registered its model."""

    folder: Path

    @classmethod
    def of(cls, workspace: Workspace, slug: str) -> Self:
        return cls(workspace.champions(slug))

    def save(self, run_id: str, baseline: Baseline) -> None:
        draft = self.folder / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        np.save(draft / "keys.npy", baseline.keys)
        reference = baseline.reference
        reference.frame.to_parquet(draft / "reference.parquet")
        facts = {name: getattr(baseline, name) for name in ("version", "candidate", "features", "key_columns")}
        rules = {name: asdict(rule) for name, rule in reference.rules.items()}
        about = {
            "format": FORMAT,
            "model": facts,
            "rules": rules,
            "source": reference.source,
            "digest": reference.digest,
        }
        (draft / "baseline.json").write_text(json.dumps(about))
        keep_private(*draft.iterdir())
        draft.rename(self.folder / run_id)

    def load(self, run_id: str | None) -> Baseline | None:
        if run_id is None or not (folder := self.folder / run_id).is_dir():
            return None
        with stored(folder):
            about = json.loads((folder / "baseline.json").read_bytes())
            rules = {name: ColumnRule(**rule) for name, rule in about["rules"].items()}
            frame = read_parquet(folder / "reference.parquet")
            reference = Table(frame, rules, about["source"], about["digest"])
            return Baseline(**about["model"], keys=np.load(folder / "keys.npy"), reference=reference)

    def last_known(self) -> str | None:
        """The champion's run when the registry was last asked, so that `check` needs no MLflow."""
        note = self.folder / "champion"
        return (note.read_text() or None) if note.exists() else None

    def note_champion(self, run_id: str | None) -> None:
        if run_id != self.last_known():
            self.folder.mkdir(parents=True, exist_ok=True)
            replace_text(self.folder / "champion", run_id or "")
