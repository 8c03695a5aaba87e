"""The training fit of the selection model, as a candidate in its own right."""

from audits.results import Skip
from audits.training.samples import Fit, Training


def fit(training: Training) -> Fit:
    model = training.selection
    if model is None:
        raise Skip(
            "It needs a fitted selection model, and so a table in which some rows were tested and others not. "
            "Name the column that says which, as in `decision: inspected` under `columns`."
        )
    prevalence = " to ".join(dict.fromkeys(f"{bound:.4f}" for bound in model.prevalence_ or ()))
    return Fit(
        model,
        {
            "prevalence": prevalence or "unknown",
            "anchors": ", ".join(model.anchors_) or "none",
            "terms": len(model.term_names_),
            "curves": len(model.curved_),
        },
    )
