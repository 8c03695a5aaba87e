"""What a model card describes: our model, the user's or a column of scores, with the facts that need no statistics."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from audits.data.records import Records
from audits.evidence import ModelEvidence
from audits.results import Listing, Skip
from audits.scorers import Candidate, Existing, existing_scorer
from expectations.messages import listed


@dataclass(frozen=True)
class Subject:
    records: Records
    scorer: Candidate | Existing
    introduction: str

    @property
    def is_ours(self) -> bool:
        return isinstance(self.scorer, Candidate)

    @property
    def noun(self) -> str:
        return "model" if self.scorer.model else "score"

    @cached_property
    def risk(self) -> np.ndarray:
        """Higher is riskier; NaN on rows that cannot be used to judge it."""
        return np.where(self.records.held_out, self.scorer.risk, np.nan) if self.is_ours else self.scorer.risk

    @property
    def features(self) -> list[str]:
        """What it reads. For a column of scores, what a model may read."""
        return self.scorer.reads or self.records.features

    @property
    def judged(self) -> np.ndarray:
        return ~np.isnan(self.risk) & self.records.observed


def subjects_of(evidence: ModelEvidence) -> list[Subject]:
    """The user's model, and ours too if it is in use. Otherwise one: with `train: false` the existing score; else the
    model in use, else the challenger, else the score after all."""
    records, model = evidence.records, evidence.in_use or evidence.challenger
    ours = [Subject(records, model, _introduce(evidence, model))] if model else []
    if (existing := next(iter(evidence.existing), None) or existing_scorer(records)) is None:
        if not ours:
            raise Skip(
                "No model was fitted, and the spec names none to describe. Add `model`, or `score: COLUMN` under "
                "`columns`."
            )
        return ours
    meaning = "better for the subject" if existing.higher_is_better else "riskier"
    which = f"score, {existing.column}" if existing.column else "model"
    theirs = Subject(records, existing, f"The audit judges the existing {which}, where higher means {meaning}.")
    if existing.model:
        return [theirs, *ours] if evidence.in_use else [theirs]
    return ours if ours and records.spec.train else [theirs]


def statements(title: str, said: dict[str, str]) -> Listing:
    return Listing(title, pd.DataFrame(said.items(), columns=["", ""]))


def facts(subject: Subject) -> dict[str, str]:
    records, spec = subject.records, subject.records.spec
    stated = {
        "Purpose": spec.purpose or "Not stated. Add `purpose:` to the spec.",
        "Owner": spec.owner or "Not stated. Add `owner:` to the spec.",
        "Predicts": f"The risk of {records.spec.outcome_name}."
        if records.roles.outcome
        else "The spec names no outcome.",
    }
    if not subject.is_ours:
        scored = f"{np.sum(~np.isnan(subject.risk)):,} of {len(records.frame):,} rows have a score"
        return stated | {
            "Method": subject.scorer.method,
            "Data": f"{records.table.source}: {scored}, and {subject.judged.sum():,} of those a known outcome.",
            **({"Is given": f"{listed(subject.features, most=30)}."} if subject.scorer.model else {}),
        }
    unread = [name for name in (*records.roles.sensitive, *records.leaks) if name not in subject.features]
    return stated | {
        "Method": subject.scorer.method or "Not known to this release.",
        "Data": _data(subject),
        "Reads": f"{listed(subject.features, most=30)}.",
        **({"Does not read": f"{listed(unread)}."} if unread else {}),
    }


def limits(subject: Subject) -> dict[str, str]:
    records, noun, words = subject.records, subject.noun, subject.records.spec.words
    tested = words.decision or "tested"
    limits = {
        "Use": f"The {noun} says who resembles past cases. It is no evidence about any one person or record.",
        "Population": "These results hold for rows like the ones judged here, and may fade as the population shifts.",
    }
    if not records.tested.all() and records.roles.outcome:
        limits["The untested"] = (
            f"Outcomes are unknown for the {records.mean(~records.tested):.0%} of {words.rows} that were never "
            f"{tested}. Unless it says otherwise, this card shows how the {noun} does among the {tested}."
        )
    if records.pending.any():
        limits["Pending outcomes"] = f"{records.pending.sum():,} rows are not settled yet, and are not judged."
    if read := [name for name in records.roles.sensitive if subject.is_ours and name in subject.features]:
        limits["Sensitive columns"] = (
            f"The model reads {listed(read)}, so it can treat people differently by that alone."
        )
    elif subject.is_ours and records.roles.sensitive:
        limits["Proxies"] = "The model reads no sensitive column, but other columns can stand in for one."
    if leaks := [name for name in records.leaks if subject.is_ours and name in subject.features]:
        limits["Leaks"] = f"The model reads {listed(leaks)}, flagged as a leak, so it may do far worse in real use."
    if not subject.is_ours:
        limits["Training rows"] = f"If the {noun} was built on these same rows, it looks better here than on new ones."
    return limits


def _introduce(evidence: ModelEvidence, model: Candidate) -> str:
    promotion = evidence.promotion
    waits = "is held for a person to judge" if promotion.doubts else "waits for a person to promote it"
    if model is evidence.incumbent:
        though = f", though a challenger {waits}" if promotion.waiting else ""
        return f"The model in use has not changed ({model.title.lower()}){though}."
    if model is evidence.in_use:
        return f"This run put a new model in use ({model.title.lower()})."
    why = waits if promotion.waiting else "was not promoted"
    in_use = "The model in use could not be judged" if evidence.history.champion else "There is no champion"
    return f"{in_use}, and the challenger ({model.title.lower()}) {why}."


def _data(subject: Subject) -> str:
    records = subject.records
    fitted_now = subject.scorer.name != "champion"
    fitted = f"{records.fitting.sum():,} rows" if fitted_now else "an earlier run's rows"
    judged = f"{subject.judged.sum():,} held-out rows with a known outcome"
    return f"{records.table.source}: fitted on {fitted}, and judged on {judged}."
