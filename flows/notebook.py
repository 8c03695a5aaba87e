"""A whole audit from Python, with no server and nothing stored."""

from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from audits.audit import Audit
from audits.checks.crossliers.queue import CSV_COLUMNS
from audits.report.findings_json import entries, findings_json
from audits.spec import load_spec, parse_spec
from flows.commands.terminal import summary
from flows.execution.stages import DirectStages
from flows.intake import read_evidence
from flows.model_package import StoredModel
from flows.pipeline import audit_models, begin, check_data
from flows.user_model import with_user_model


@dataclass(frozen=True, repr=False)
class FittedModel:
    """A candidate behind the rules that read its training rows. All else is the `estimator`'s."""

    stored: StoredModel

    @property
    def estimator(self) -> Any:
        return self.stored.model

    def predict_proba(self, X: Any) -> Any:
        return self.estimator.predict_proba(self._read(X))

    def predict(self, X: Any) -> Any:
        return self.estimator.predict(self._read(X))

    def contributions(self, X: Any) -> pd.DataFrame:
        return self.estimator.contributions(self._read(X))

    def _read(self, X: Any) -> Any:
        return self.stored.features(X) if isinstance(X, pd.DataFrame) else X

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # Copying asks for such names before there is an estimator.
            raise AttributeError(name)
        return getattr(self.estimator, name)

    def __repr__(self) -> str:
        return repr(self.estimator)


@dataclass(frozen=True, repr=False)
class AuditResult:
    """Shows the report in a notebook, and the main findings in a terminal."""

    audit: Audit

    @cached_property
    def html(self) -> str:
        from audits.report import render

        return render(self.audit).full

    @property
    def findings(self) -> pd.DataFrame:
        """As the full report has them."""
        columns = ["severity", "check", "code", "subject", "summary", "action", "evidence"]
        return pd.DataFrame(entries(self.audit), columns=columns)

    @property
    def crossliers(self) -> pd.DataFrame:
        queue = self.audit.queue
        return pd.DataFrame(columns=list(CSV_COLUMNS)) if queue is None else queue[list(CSV_COLUMNS)]

    @property
    def models(self) -> dict[str, FittedModel]:
        """The fitted candidates, by name. They take rows as the audit took them."""
        rules = self.audit.evidence.records.table.rules
        return {each.name: FittedModel(StoredModel.of(each.model, rules)) for each in self.audit.candidates}

    def to_dict(self) -> dict[str, Any]:
        """What findings.json would hold, which gives no one away."""
        return findings_json(self.audit, folder=None, mlflow_run_id=None)

    def save(self, path: Path | str) -> None:
        """Write the report, row-level section included."""
        Path(path).write_text(self.html, encoding="utf-8")

    def __repr__(self) -> str:
        return summary(self.audit)

    def _repr_html_(self) -> str:
        # A frame keeps the report's styles and the notebook's apart.
        style = "width:100%;height:720px;border:0"
        return f'<iframe title="Audit report" style="{style}" srcdoc="{escape(self.html)}"></iframe>'


def audit(
    data: pd.DataFrame | Path | str | None,
    spec: Path | str | dict[str, Any] | None = None,
    *,
    model: Any = None,
    **sections: Any,
) -> AuditResult:
    """Audit a table.

    Parameters
    ----------
    data : DataFrame, path or None
        None stands for the spec's own data.
    spec : path or dict, optional
        A spec file, or its content. The content may also come as keywords, and needs no `name` or `data`.
    model : estimator, function, str or dict, optional
        The model to validate: a fitted scikit-learn estimator or pipeline, a function from a frame to risks, an MLflow
        address, or the spec's `model` section. A `model` section in `spec` says how to read an estimator or function.

    Examples
    --------
    >>> from riskmodels.simulate.waste import simulate_waste
    >>> transports = simulate_waste(2000, random_state=0)[["weight_tonnes", "price_per_tonne", "waste_type"]]
    >>> audit(transports, columns={"category": "waste_type"}).crossliers.columns.tolist()
    ['row', 'id', 'declared', 'suggested', 'score', 'reasons']
    """
    if isinstance(model, Path | str | dict):
        sections["model"], model = model if isinstance(model, dict) else {"uri": str(model)}, None
    in_hand = model is not None
    if isinstance(spec, Path | str):
        if sections:
            raise TypeError("Give a spec file or keywords, not both.")
        parsed = load_spec(Path(spec), model_in_hand=in_hand)
    else:
        content = {"name": "audit", "data": "table"} | (spec or {}) | sections
        parsed = parse_spec(content, Path.cwd(), model_in_hand=in_hand)
    evidence = read_evidence(parsed, Path(data) if isinstance(data, str) else data)
    evidence = with_user_model(evidence, in_hand=model)
    with DirectStages() as stages:
        checked = check_data(stages, begin(evidence))
        return AuditResult(checked if checked.stopped else audit_models(stages, checked))
