"""Saved views for the MLflow UI, whose table shows no metric until someone picks columns."""

import base64
import json
import time
import zlib
from collections.abc import Sequence

EDITION = "riskscope.views"
"""An experiment whose tag differs from today's gets today's views."""


def saved_views() -> dict[str, str]:
    """Experiment tags, in the form in which the UI's "Views" menu saves its own."""
    models = "tags.kind != 'audit' and tags.kind != 'frontier'"
    model_metrics = ["auc", "sensitive_auc", "log_loss", "brier"]
    audit_metrics = ["champion_auc", "champion_sensitive_auc", "findings_critical", "findings_warning", "rows"]
    audit_tags, points = ["month", "period", "champion", "promotion"], ["auc", "sensitive_auc"]
    return dict(
        [
            _view("candidates", "Compare candidates", models, model_metrics, ["audit", "month", "role", "reason"]),
            _view("months", "Compare months", "tags.kind = 'audit'", audit_metrics, audit_tags),
            _view("frontier", "Accuracy against fairness", "tags.kind = 'frontier'", points, ["audit", "month"]),
            (EDITION, "2"),
        ]
    )


def _view(key: str, name: str, condition: str, metrics: Sequence[str], tags: Sequence[str]) -> tuple[str, str]:
    state = {
        "searchFilter": condition,
        # Audit ids sort by time. Sorting by the start time itself would fold the runs into their parents.
        "orderByKey": "tags.`audit`",
        "orderByAsc": False,
        "startTime": "ALL",
        "lifecycleFilter": "Active",
        "datasetsFilter": [],
        "modelVersionFilter": "All Runs",
        "selectedColumns": [*(f"metrics.`{metric}`" for metric in metrics), *(f"tags.`{tag}`" for tag in tags)],
    }
    packed, now = base64.b64encode(zlib.compress(json.dumps(state).encode())).decode(), int(time.time() * 1000)
    view = {"name": name, "createdAt": now, "updatedAt": now, "state": f"deflate;{packed}"}
    return f"mlflow.sharedViewState.{key}", json.dumps(view)
