"""NannyML's realised AUC by month, under its default threshold. It needs older libraries, so it runs apart."""

import os
import sys

import pandas as pd

os.environ["NML_DISABLE_USAGE_LOGGING"] = "1"

import nannyml

rows, alerts = pd.read_csv(sys.stdin), []
for year, months in rows.groupby("year"):
    calculator = nannyml.PerformanceCalculator(
        metrics=["roc_auc"],
        y_true="y",
        y_pred_proba="risk",
        problem_type="classification_binary",
        chunk_size=int((months["month"] == 0).sum()),
    )
    calculator.fit(months[months["reference"]].reset_index(drop=True))
    results = calculator.calculate(months[~months["reference"]].reset_index(drop=True)).filter(period="analysis")
    alerts += [(year, alert) for alert in results.to_df()["roc_auc", "alert"]]
pd.DataFrame(alerts, columns=["year", "alert"]).to_csv(sys.stdout, index=False)
