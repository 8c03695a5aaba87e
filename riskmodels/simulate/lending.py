"""A simulated lender, which learns of defaults only on the loans that it approves."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.utils import check_random_state

MONTHS = pd.period_range("2021-01", periods=48, freq="M")
MONTHS_TO_SETTLE = 12
BRANCH_LENIENCE = {"Harbour": 0.5, "Market": 0.0, "Station": -0.1, "Hill": -0.5}
APPROVED_AT_RANDOM = 0.04
BORROWS_ELSEWHERE = 0.3


def simulate_lending(rows: int = 20_000, random_state: Any = None) -> pd.DataFrame:
    """Loan applications, approved mostly by their risk, of which an interview shows more than the table does.

    Two departures are planted: approvals ignore most of what `card_use` says about the risk, and applicants born abroad
    are approved less often at equal risk. Young loans have no outcome unless they have already defaulted. Some declined
    applicants borrow elsewhere, which gives `defaulted_elsewhere`.
    """
    rng = check_random_state(random_state)
    wealth, debt, card, interview, noise = rng.standard_normal((5, rows))
    abroad = rng.random(rows) < 0.2
    late_payments = rng.poisson(np.exp(-0.4 + 0.3 * debt))
    years_employed = rng.gamma(2.0, 3.5, rows)
    branch = rng.choice(list(BRANCH_LENIENCE), rows)
    on_file = 0.7 * debt + 0.55 * (late_payments - 0.7) - 0.4 * wealth - 0.06 * (years_employed - 7)
    risk = on_file + 0.6 * card + 0.9 * interview
    defaults = rng.random(rows) < expit(risk - 2.2)

    lenience = pd.Series(branch).map(BRANCH_LENIENCE).to_numpy()
    at_random = rng.random(rows) < APPROVED_AT_RANDOM
    approved = at_random | (rng.random(rows) < expit(1.3 - 1.4 * (risk - 0.45 * card) - 0.9 * abroad + lenience))
    month = np.sort(rng.randint(len(MONTHS), size=rows))
    age = len(MONTHS) - 1 - month
    settled = age >= MONTHS_TO_SETTLE
    known = settled | (defaults & (rng.uniform(2, MONTHS_TO_SETTLE, rows) < age))
    elsewhere = ~approved & settled & (rng.random(rows) < BORROWS_ELSEWHERE)
    return pd.DataFrame(
        {
            "application": [f"L{number:06d}" for number in range(1, rows + 1)],
            "month": MONTHS[month].astype(str),
            "branch": branch,
            "born": np.where(abroad, "abroad", "at home"),
            "income": np.round(42_000 * np.exp(0.3 * wealth), -2),
            "debt_to_income": np.round(0.35 + 0.09 * debt, 3).clip(0),
            "card_use": np.round(0.5 + 0.15 * card, 2).clip(0),
            "late_payments": late_payments,
            "years_employed": np.round(years_employed, 1),
            "purpose": rng.choice(["car", "home improvement", "study", "other"], rows, p=[0.4, 0.3, 0.1, 0.2]),
            "credit_score": np.round(660 - 45 * (on_file + 0.15 * card + 0.5 * noise)).astype(int),
            "approved": approved.astype(int),
            "approved_at_random": at_random.astype(int),
            "defaulted": pd.Series(defaults, dtype="Int64").where(approved & known),
            "defaulted_elsewhere": pd.Series(defaults, dtype="Int64").where(elsewhere),
        }
    )
