"""Saved views for the MLflow UI, whose table shows no metric until someone picks columns."""

import base64
import json
import time
import zlib
from collections.abc import Sequence


def saved_views() -> dict[str, str]:
    """Experiment tags, in the form in which the UI's "Views" menu saves its own."""
    candidate_metrics = ["auc", "sensitive_auc", "log_loss", "brier"]
    audit_metrics = ["champion_auc", "champion_sensitive_auc", "findings_critical", "findings_warning", "rows"]
    return dict(
        [
            _view("candidates", "Compare candidates", "candidate", candidate_metrics, ["role", "month"]),
            _view("months", "Compare months", "audit", audit_metrics, ["promotion"]),
            _view("frontier", "Accuracy against fairness", "frontier", ["auc", "sensitive_auc"], ["month"]),
        ]
    )


def _view(key: str, name: str, kind: str, metrics: Sequence[str], tags: Sequence[str]) -> tuple[str, str]:
    state = {
        "searchFilter": f"tags.kind = '{kind}'",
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
