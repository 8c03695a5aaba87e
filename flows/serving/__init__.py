"""`riskscope serve`: a Prefect server with each spec's schedule, the MLflow UI and the review app, on one machine."""

from flows.serving.supervisor import serve

__all__ = ["serve"]
