"""The simulation of Balachandar, Garg and Pierson: what each constraint does to intervals and errors.

python -m benchmarks.selective_constraints [--seeds 200] [--method auto] [--first-seed 0]
"""

import argparse

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from benchmarks.harness import IMAGES, report
from riskmodels import SelectiveRiskModel
from riskmodels.simulate import simulate_testing

ANCHORS = ("x0", "x1", "x2")
UNIFORM_0_TO_2 = {"unobservables": "uniform", "sigma": 2 / np.sqrt(12)}
# The paper's intercepts of -2 and 2, with the unobservable's mean of 1 moved into the first.
RISK_INTERCEPT, POLICY_INTERCEPT = -1.0, 2.0
CONSTRAINTS = {
    "None": (False, False, 1.0),
    "Prevalence": (True, False, 1.0),
    "Expertise": (False, True, 1.0),
    "Both": (True, True, 1.0),
    "Both, α estimated": (True, True, None),
}


def one_table(seed, method):
    rng = np.random.default_rng(seed)
    risk_coef, policy_coef = rng.standard_normal(4), np.array([0, 0, 0, rng.standard_normal()])
    past = simulate_testing(
        5000,
        risk_coef=risk_coef,
        policy_coef=policy_coef,
        risk_intercept=RISK_INTERCEPT,
        decision_intercept=RISK_INTERCEPT + POLICY_INTERCEPT,
        random_state=seed,
        **UNIFORM_0_TO_2,
    )
    mean, scale = past.X.mean().to_numpy(), past.X.std(ddof=0).to_numpy()
    truths = {
        "risk": np.array([RISK_INTERCEPT + risk_coef @ mean, *(risk_coef * scale)]),
        "policy": np.array([POLICY_INTERCEPT + policy_coef @ mean, *(policy_coef * scale)]),
    }
    for name, (prevalence, expertise, alpha) in CONSTRAINTS.items():
        model = SelectiveRiskModel(
            prevalence=past.risk.mean() if prevalence else None,
            anchors=ANCHORS if expertise else (),
            alpha=alpha,
            unobservables="uniform",
            curves=False,
            method=method,
            random_state=seed,
        )
        posterior = model.fit(past.X, past.y).posterior_["posterior"]
        # Anchors' policy coefficients are left out everywhere, since the constraint makes them exact.
        for part, compared in (("risk", [0, 1, 2, 3, 4]), ("policy", [0, 4])):
            draws = np.dstack([posterior[f"{part}_intercept"].values, posterior[f"{part}_coef"].values])[..., compared]
            low, high = np.quantile(draws, [0.025, 0.975], axis=(0, 1))
            truth = truths[part][compared]
            yield {
                "constraints": name,
                "part": part,
                "width": (high - low).mean(),
                "error": np.abs(draws.mean(axis=(0, 1)) - truth).mean(),
                "covered": ((low < truth) & (truth < high)).sum(),
                "intervals": len(truth),
            }


def draw(results, seeds):
    figure = Figure(figsize=(9, 4.6), layout="constrained")
    axes = figure.subplots(2, 2, sharey=True)
    names = [name for name, (*_, alpha) in CONSTRAINTS.items() if alpha]
    for row, part in zip(axes, ("risk", "policy"), strict=True):
        for ax, (measure, title) in zip(row, {"width": "95% interval width", "error": "error"}.items(), strict=True):
            values = results[results["part"] == part].groupby("constraints")[measure]
            low, middle, high = (values.quantile(q)[names] for q in (0.25, 0.5, 0.75))
            ax.errorbar(middle, names, xerr=[middle - low, high - middle], fmt="o", color="#1f5f8b")
            ax.set(title=f"{part.capitalize()} coefficients: {title}", xlim=(0, None), ylim=(len(names) - 0.5, -0.5))
            ax.spines[["top", "right"]].set_visible(False)
    figure.supxlabel(f"Log-odds; median and quartiles over {seeds} simulated tables", fontsize=10)
    IMAGES.mkdir(parents=True, exist_ok=True)
    figure.savefig(IMAGES / "selective-constraints.png", dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    results = pd.DataFrame([row for seed in seeds for row in one_table(seed, options.method)])
    medians = results.groupby(["constraints", "part"])[["width", "error"]].median()
    for name, own in results.groupby("constraints", sort=False):
        report(f"{name}: coverage", own["covered"].sum() / own["intervals"].sum(), at_least=0.92, at_most=0.98)
        if name in ("Prevalence", "Expertise", "Both"):
            for (part, measure), fall in (1 - medians.loc[name] / medians.loc["None"]).stack().items():
                report(f"{name}: fall in the {part} coefficients' median {measure}", fall, at_least=0)
    draw(results, options.seeds)
