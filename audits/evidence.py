"""What checks read. Each stage of the audit adds to it, so a check's argument says how far the audit has come."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from audits.data.history import History
from audits.data.records import Records

if TYPE_CHECKING:
    from audits.data.track import Track
    from audits.results import Finding
    from audits.scorers import Candidate, Existing
    from riskmodels import SelectiveRiskModel


@dataclass(frozen=True)
class Evidence:
    """What every check reads."""

    records: Records
    history: History = field(default_factory=History)


@dataclass(frozen=True, kw_only=True)
class DecisionEvidence(Evidence):
    selection: SelectiveRiskModel
    """The audit fit of the selection model."""


@dataclass(frozen=True)
class Doubt:
    """Why a test that the challenger won may not mean what it seems to. Only a person can overrule it."""

    code: str
    text: str
    column: str | None = None


@dataclass(frozen=True)
class Promotion:
    """Whether the challenger becomes the champion."""

    challenger: str | None
    promote: bool
    reason: str
    waiting: bool = False
    """It won its test, but is left to a person: the spec says so, or there are `doubts`."""
    doubts: tuple[Doubt, ...] = ()
    test: str = ""
    """How the test came out, which stays true whatever becomes of the challenger."""
    tested: bool = True
    """False if there were too few rows to test it."""
    passed_over: dict[str, str] = field(default_factory=dict)
    """Why each other candidate is not the challenger, by its name."""


@dataclass(frozen=True, kw_only=True)
class ModelEvidence(Evidence):
    candidates: tuple[Candidate, ...] = ()
    promotion: Promotion = Promotion(None, False, "")
    incumbent: Candidate | None = None
    """The champion from before this run. Its risk is NaN on the rows that it has seen."""
    existing: tuple[Existing, ...] = ()
    """The organisation's own model and its column of scores, in that order, each with its metrics."""
    drawn_outcomes: np.ndarray | None = None
    """Outcomes of the held-out rows, (draws, rows), with the untested filled in; None if all were tested."""
    data_findings: tuple[Finding, ...] = ()
    """What the checks of the data found."""
    track: Track | None = None
    """The incumbent's, with today's rows."""
    is_sound: bool = False
    """Nothing casts doubt on today's rows, so later challengers may be held against them."""

    @property
    def models(self) -> tuple[Candidate, ...]:
        """The candidates and the incumbent."""
        return (*self.candidates, self.incumbent) if self.incumbent else self.candidates

    @property
    def compared(self) -> tuple[Candidate | Existing, ...]:
        """The rows of a table of models: what the organisation has, then ours."""
        return (*self.existing, *self.models)

    @property
    def challenger(self) -> Candidate | None:
        """The candidate that did best on the validation rows."""
        return next((c for c in self.candidates if c.name == self.promotion.challenger), None)

    @property
    def in_use(self) -> Candidate | None:
        """The model that scores after this run."""
        return self.challenger if self.promotion.promote else self.incumbent

    def role_of(self, model: Candidate | Existing | None) -> str:
        """The word for the model in use, or else for the challenger."""
        return "champion" if model is self.in_use else "challenger"
