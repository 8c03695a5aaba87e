"""The validation demo's model: a random forest of simulated loans, with three defects."""

from pathlib import Path

import pandas as pd

from flows.files import replace_text
from riskmodels.simulate.lending import simulate_lending

NUMBERS = ["income", "debt_to_income", "card_use", "late_payments", "years_employed"]
WORDS = ["purpose", "born"]


def settled_loans(seed: int) -> pd.DataFrame:
    loans = simulate_lending(10_000, random_state=seed)
    settled = loans[loans["month"] < "2024-01"].dropna(subset="defaulted")
    return settled[["application", *NUMBERS, *WORDS, "defaulted"]].astype({"defaulted": int})


def lay_out_model(folder: Path) -> None:
    """It reads where applicants were born, follows no monotone rule, and is grown until it knows its rows by heart."""
    import mlflow.sklearn
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    from flows.tracking.store import quiet_mlflow

    loans = settled_loans(seed=1).drop(columns="application")
    if not (development := folder / "validation-development.csv").exists():
        applications = [f"D{number:06d}" for number in range(len(loans))]
        replace_text(development, loans.assign(application=applications).to_csv(index=False), private=True)
    if not (saved := folder / "validation-model").exists():
        encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), WORDS), remainder="passthrough")
        model = make_pipeline(encoder, RandomForestClassifier(50, min_samples_leaf=5, random_state=0))
        model.fit(loans[[*NUMBERS, *WORDS]], loans["defaulted"])
        quiet_mlflow()
        # Without a list of requirements, MLflow starts another Python to find them.
        mlflow.sklearn.save_model(model, saved, serialization_format="cloudpickle", pip_requirements=["scikit-learn"])
