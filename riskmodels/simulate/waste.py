"""A simulated waste-transport inspectorate, with or without planted faults."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

PREVALENCE = 0.15
INSPECTED_SHARE = 0.3
FALSELY_DECLARED_SHARE = 0.015
MONTHS = pd.period_range("2024-01", periods=24, freq="M").astype(str).to_numpy()
SHIFTED_MONTHS = 5
FLAG_STATES = {"Arvenia": 0.35, "Belmark": 0.25, "Corvia": 0.2, "Dunland": 0.2}
OVER_INSPECTED = "Corvia"
PORTS = ["Northgate", "Eastquay", "Riverside"]
WASTE_TYPES = pd.DataFrame(
    [
        ("paper", 0.28, 90, 0.45, 12.0, 1.0),
        ("plastic", 0.22, 260, 0.25, 4.0, 2.0),
        ("metal", 0.18, 700, 1.80, 2.0, 75.0),
        ("glass", 0.12, 45, 1.20, 3.0, 1.5),
        ("electronics", 0.12, 1200, 0.55, 1.5, 35.0),
        ("chemical", 0.08, 420, 1.10, 40.0, 6.0),
    ],
    columns=["name", "share", "price_per_tonne", "density", "moisture_percent", "metal_percent"],
)


def simulate_waste(rows: int = 12_000, *, faults: bool = True, random_state: Any = None) -> pd.DataFrame:
    """Transports, whether each was inspected, and what the inspection found.

    With `faults`, inspectors all but ignore `handovers`, inspect one flag state too often, some costly waste is
    declared as paper, violators often leave `permit_age_years` empty, and loads grow heavier in the last months.
    Without them, inspections follow risk alone. The `check_*` columns hold the truth, and are for tests only.
    """
    rng = np.random.default_rng(random_state)
    companies = max(rows // 4, 1)
    company = rng.integers(companies, size=rows)
    flag_state = rng.choice(list(FLAG_STATES), companies, p=list(FLAG_STATES.values()))[company]
    month = np.sort(rng.integers(len(MONTHS), size=rows))
    shifted = faults & (month >= len(MONTHS) - SHIFTED_MONTHS)
    cargo = WASTE_TYPES.iloc[rng.choice(len(WASTE_TYPES), rows, p=WASTE_TYPES["share"])].reset_index(drop=True)
    false_declaration = (
        faults & cargo["name"].isin(["electronics", "chemical"]) & (rng.random(rows) < 5 * FALSELY_DECLARED_SHARE)
    )

    transports = pd.DataFrame(
        {
            "transport_id": [f"T{number:07d}" for number in range(1, rows + 1)],
            "company": [f"C{number:05d}" for number in company],
            "month": MONTHS[month],
            "flag_state": flag_state,
            "port": rng.choice(PORTS, rows, p=[0.5, 0.3, 0.2]),
            "waste_type": cargo["name"].mask(false_declaration, "paper"),
            "weight_tonnes": rng.normal(22 + 4 * shifted, 5).clip(1).round(1),
            **{name: (cargo[name] * rng.lognormal(0, 0.3, rows)).round(2) for name in WASTE_TYPES.columns[2:]},
            "distance_km": rng.normal(900 + 220 * (flag_state == "Dunland"), 250).clip(20).round(),
            "handovers": rng.poisson(2, rows),
            "prior_violations": rng.poisson(1, rows),
            "permit_age_years": rng.uniform(0, 10, rows).round(1),
        }
    )
    transports["metal_percent"] = transports["metal_percent"].clip(upper=100)
    transports["moisture_percent"] = transports["moisture_percent"].clip(upper=100)
    no_permit_age = rng.random(rows) < 0.12
    unrecorded = rng.normal(0, 1, rows)
    risk = (
        0.8 * transports["prior_violations"]
        + 0.0026 * transports["distance_km"]
        + 0.55 * transports["handovers"]
        + 0.08 * transports["permit_age_years"]
        + 1.3 * faults * no_permit_age
        + unrecorded
    )
    suspicion = risk - faults * (0.45 * transports["handovers"] - 1.0 * (flag_state == OVER_INSPECTED))
    violation = _draw(risk, PREVALENCE, rng)
    inspected = _draw(suspicion, INSPECTED_SHARE, rng)
    return transports.assign(
        permit_age_years=transports["permit_age_years"].mask(no_permit_age),
        inspected=np.where(inspected, "yes", "no"),
        violation=pd.Series(np.where(violation, "yes", "no")).where(inspected),
        check_violation=violation.astype(int),
        check_waste_type=cargo["name"],
    )


def _draw(log_odds: pd.Series, share: float, rng: np.random.Generator) -> np.ndarray:
    """Events with these log-odds, moved by the constant that makes `share` of them happen on average."""
    intercept = brentq(lambda intercept: expit(log_odds + intercept).mean() - share, -40, 40)
    return rng.random(len(log_odds)) < expit(log_odds.to_numpy() + intercept)
