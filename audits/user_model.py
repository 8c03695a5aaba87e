"""The organisation's own model, as a function of the file's own values whose every answer is checked."""

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Lock, Thread
from typing import Any

import numpy as np
import pandas as pd

from audits.spec.sections import Model
from expectations.errors import InputError
from expectations.messages import counted, shown

BATCH_ROWS = 10_000  # A request of a few megabytes, which a server's usual limits allow.
TRIAL_ROWS, MOST_TRIALS = 50, 3  # Enough for a model to object to each choice of columns that it is offered.
OUTPUT_NAMES = ("risk", "probability", "score")  # Beside one of these, a model may return a label or a remark.
HOW_TO_GET_RISKS = (
    'Return the probability of the outcome: log a classifier with pyfunc_predict_fn="predict_proba", or pass a '
    "function that calls `predict_proba`."
)


class ModelError(InputError):
    """The model could not be loaded or called, or its answer is no score. The message may quote a cell."""

    def __init__(self, message: str, *, quotes_no_cell: bool = False) -> None:
        cause = message if quotes_no_cell else "The spec's `model` could not be called, or its answer is no score."
        super().__init__(message, without_rows=cause)


class ModelTimeout(ModelError):
    pass


def within[T](seconds: float, doing: str, work: Callable[[], T]) -> T:
    """Python cannot stop a thread, so one that overruns is left behind, and does not keep the process from ending."""
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except BaseException as error:
            result.set_exception(error)

    Thread(target=run, daemon=True).start()
    try:
        error = result.exception(seconds)
    except TimeoutError:
        raise ModelTimeout(
            f"The model timed out: it took more than {seconds:g} seconds to {doing}. If it is only slow, raise "
            "`model.timeout`."
        ) from None
    if error is None:
        return result.result()
    if isinstance(error, ModelError):
        raise error
    raise ModelError(f"The model failed to {doing}. {type(error).__name__}: {str(error).strip()[:600]}") from error


@dataclass(frozen=True, eq=False)
class UserModel:
    call: Callable[[pd.DataFrame], Any]
    inputs: dict[str, Any]
    """The columns that it is given: each one's name in the table, and the name under which the model gets it."""
    settings: Model
    about: dict[str, str]
    """Where it came from and which version it is, for the manifest. It holds no password."""
    _turn: Lock = field(default_factory=Lock, repr=False)
    """Checks run side by side, and the model need not be safe to call from two threads."""

    def output(self, rows: pd.DataFrame) -> np.ndarray:
        """One finite number for each row, as the model gives it."""
        batches = (rows.iloc[start : start + BATCH_ROWS] for start in range(0, len(rows), BATCH_ROWS))
        return np.concatenate([np.empty(0), *map(self._answer, batches)])

    def risk(self, output: np.ndarray) -> np.ndarray:
        if self.settings.higher == "riskier":
            return output
        return 1 - output if self.settings.probability else -output

    def _answer(self, rows: pd.DataFrame) -> np.ndarray:
        given = rows[list(self.inputs)].rename(columns=self.inputs).reset_index(drop=True)
        with self._turn:
            answer = within(self.settings.timeout, f"score {counted(len(rows), 'row')}", lambda: self.call(given))
        output = _as_numbers(answer, len(rows))
        if self.settings.probability and not np.all((output >= 0) & (output <= 1)):
            raise ModelError(
                f"The model returned values from {output.min():.4g} to {output.max():.4g}, which are no probabilities. "
                "If they are points or log-odds, add `probability: false` under `model`."
            )
        return output


def _as_numbers(answer: Any, rows: int) -> np.ndarray:
    if isinstance(answer, pd.DataFrame):
        answer = next((answer[name] for name in OUTPUT_NAMES if name in answer), answer)
    # Grouping or sorting reorders rows, and their labels then say which is which. A named index is some column.
    if isinstance(answer, pd.Series) and answer.index.name is None and set(answer.index) == set(range(rows)):
        answer = answer.sort_index()
    try:
        values = np.asarray(answer)
    except ValueError:
        values = np.asarray(None)
    if values.ndim == 0:
        raise ModelError(f"The model returned a {type(answer).__name__}, not one number for each row.")
    if len(values) != rows:
        raise ModelError(f"The model's answer has the wrong length: {len(values):,} values for {counted(rows, 'row')}.")
    if values.dtype.kind not in "iuf":
        gaps = pd.isna(values)
        with suppress(ValueError, TypeError):
            if not any(isinstance(value, str | bool | np.bool_) for value in values[~gaps]):
                values = np.where(gaps, np.nan, values).astype(float)
        if values.dtype.kind != "f":
            raise ModelError(f'The model returned labels, such as "{shown(values[~gaps][0])}". {HOW_TO_GET_RISKS}')
    values = values.astype(float).reshape(rows, -1)
    if gaps := int((~np.isfinite(values)).any(axis=1).sum()):
        raise ModelError(f"The model returned gaps (NaN or infinite values) for {gaps:,} of {counted(rows, 'row')}.")
    # Single precision leaves a sum this far from 1.
    if values.shape[1] != 1 and not (values.shape[1] == 2 and np.allclose(values.sum(axis=1), 1, atol=1e-3)):
        raise ModelError(
            f"The model returned {values.shape[1]} numbers for each row. It must return one, or the probabilities of "
            "two classes."
        )
    return values[:, -1]
