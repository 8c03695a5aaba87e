"""Whatever gives rows a risk: a candidate, the champion, the user's model or a column of scores. A test serves all."""

import re
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from audits.data.records import Records
from audits.spec.sections import Model
from audits.user_model import MOST_TRIALS, TRIAL_ROWS, UserModel

if TYPE_CHECKING:
    from audits.training.change import Change
    from riskmodels.base import TableClassifier

NAMES_A_PROBABILITY = re.compile(r"prob(?!lem|ation)|chance|likelihood|(?<![a-z])(pd|p)(?![a-z])", re.IGNORECASE)
ROW_BUDGET = {
    "drivers": 0.15,
    "gaps": 0.15,
    "overfit": 0.1,
    "monotone": 0.25,
    "sensitive": 0.2,
    "noise": 0.1,
    "repeat": 0.05,
}
"""Each test's share of `model.max_rows`, by how many versions of a row it needs."""


@dataclass(frozen=True)
class Scorer:
    name: str
    title: str
    method: str
    """How it works, in a sentence for the model card."""
    model: TableClassifier | UserModel | None
    """None for a column of scores, for which a test that must call the model is skipped."""
    risk: np.ndarray
    """One entry for each record, and higher is riskier. NaN on rows that cannot judge it, such as its fitting rows."""
    is_probability: bool = field(default=True, kw_only=True)

    @property
    def called(self) -> str:
        """To open a sentence."""
        if self.name == "champion":
            return "The champion"
        return f"Our model ({self.title.lower()})" if isinstance(self, Candidate) else self.title

    def amount(self, change: float) -> str:
        """A change in its risk, in words."""
        return f"{float(f'{100 * change:.2g}'):g} percentage points" if self.is_probability else f"{change:.3g}"

    @property
    def reads(self) -> list[str]:
        """The columns that the model is given."""
        if isinstance(self.model, UserModel):
            return list(self.model.inputs)
        return self.model.encoder_.names if self.model else []

    def inputs(self, records: Records) -> pd.DataFrame:
        """What `predict` takes, for every record: the file's own values for the user's model, parsed ones for ours."""
        own = records.table.own if isinstance(self.model, UserModel) else None
        return (records.frame if own is None else own)[self.reads]

    def predict(self, rows: pd.DataFrame) -> np.ndarray:
        """The risks of some `inputs`, changed or not. The user's model may raise ModelError."""
        if isinstance(self.model, UserModel):
            return self.model.risk(self.model.output(rows))
        assert self.model is not None
        return self.model.predict_proba(rows)[:, 1]


@dataclass(frozen=True)
class Candidate(Scorer):
    """A fitted model and how it did."""

    model: TableClassifier
    settings: dict[str, Any]
    metrics: dict[str, float]
    """On held-out rows: auc, auc_low, auc_high, brier, log_loss, sensitive_auc and group_ks; NaN where undefined."""
    frontier: tuple[Candidate, ...] = ()
    met_limit: bool = False
    change: Change | None = None
    """Set if it was fitted only on the rows since then."""
    rests_on_selection: bool = False
    """It is the selection model, or learned from the risks that this gave the untested."""
    barred: bool = False
    """It cannot be the challenger: it `breaks` a rule, or rests on a selection model that failed its diagnostics."""
    breaks: tuple[str, ...] = ()
    """The columns under `constraints.monotone` whose rule it breaks."""


@dataclass(frozen=True)
class Existing(Scorer):
    """The organisation's own model, or its column of scores. Any row can judge it, as no fit here saw one."""

    model: UserModel | None
    points: np.ndarray
    """Its output as it gives it, which `fairness.threshold` refers to."""
    higher_is_better: bool
    column: str | None
    """None for a model."""
    metrics: dict[str, float] = field(default_factory=dict)
    """As a candidate's, on the same held-out rows. Only those in `ModelEvidence.existing` have them."""


def rows_for(records: Records, test: str, calls: int = 1) -> int:
    """How many rows a test may take, if it has a model score each of them this many times."""
    budget = (records.spec.model or Model.model_construct()).max_rows - TRIAL_ROWS * MOST_TRIALS
    return max(1, int(ROW_BUDGET[test] * budget / max(calls, 1)))


def existing_scorer(records: Records) -> Existing | None:
    """What the organisation has in use: its model, else its column of scores."""
    return existing_model(records) or existing_score(records)


def passed_over(records: Records) -> tuple[str, ...]:
    """For a check that takes only the `existing_scorer` to say what it omits."""
    if not (records.model and (column := records.roles.score)):
        return ()
    return (f"This check covers the `model`, and not the score {column}. For that, run a spec without `model`.",)


def existing_model(records: Records) -> Existing | None:
    model, output = records.model, records.model_output
    if model is None or output is None:
        return None
    version = f", version {model.about['version']}" if "version" in model.about else ""
    return Existing(
        "existing_model",
        "The existing model",
        f"The organisation's own: {model.about['source']}{version}. The audit calls it, but does not look inside.",
        model,
        model.risk(output),
        output,
        model.settings.higher == "better",
        None,
        is_probability=model.settings.probability,
    )


def existing_score(records: Records) -> Existing | None:
    """The spec's `score`, turned so that higher is riskier; as the chance of the outcome, if it is a probability."""
    score = records.spec.columns.score
    if score is None:
        return None
    values, better = records.frame[score.column].to_numpy(), score.higher == "better"
    is_probability = score.probability
    if is_probability is None:
        # A rank or an index also runs from 0 to 1, and would be accused of promising what it never did.
        is_probability = could_be_probability(values) and bool(NAMES_A_PROBABILITY.search(score.column))
    if is_probability:
        chances = values / 100 if np.sum(values > 1) > np.sum(values <= 1) / 100 else values
        risk = 1 - chances if better else chances
    else:
        risk = -values if better else values
    method = "Not known to this audit, which sees the score's values but not how they are made."
    return Existing(
        "existing",
        "The existing score",
        method,
        None,
        risk,
        values,
        better,
        score.column,
        is_probability=is_probability,
    )


def could_be_probability(values: np.ndarray) -> bool:
    """A flag of 0 and 1 is none."""
    return not np.any((values < 0) | (values > 1)) and bool(np.any((values > 0) & (values < 1)))
