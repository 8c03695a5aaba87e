"""Every estimator on one table of permits: prints seconds and peak GB as JSON, for `scale_speed`."""

import json
import sys
from statistics import median

import lightgbm

import riskmodels
from benchmarks.harness import forget_peak, peak_gigabytes, timed
from benchmarks.permits import ANCHORS, TABLES, permits
from expectations import detect_shift, mcar_test

SHORT_SECONDS = 4


def estimators(name):
    """Each is fitted on one thread, and then scores every row."""
    frame, prevalence = permits(**TABLES[name])
    X, tested = frame.drop(columns=["permit", "month", "visited", "defect", "owner"]), frame["visited"] == 1
    known, y, fair = X[tested], frame["defect"][tested], {"sensitive_features": frame["owner"][tested]}

    def scores(model, **more):
        return lambda: model.fit(known, y, **more).predict_proba(X)

    selective = riskmodels.SelectiveRiskModel(prevalence=prevalence, anchors=ANCHORS, random_state=0)
    return {
        "LightGBM": scores(lightgbm.LGBMClassifier(n_jobs=1, verbosity=-1)),
        "BoostedClassifier": scores(riskmodels.BoostedClassifier(random_state=0)),
        "DenoisedClassifier": scores(riskmodels.DenoisedClassifier(random_state=0)),
        "FairBoostClassifier": scores(riskmodels.FairBoostClassifier(max_sensitive_auc=0.56, random_state=0), **fair),
        "ScaffForestClassifier": scores(riskmodels.ScaffForestClassifier(random_state=0), **fair),
        "ConformantClassifier": scores(riskmodels.ConformantClassifier(random_state=0)),
        "CounterfactualClassifier": scores(riskmodels.CounterfactualClassifier(stable=["x0"], proxies=["x1", "x2"])),
        "SelectiveRiskModel": lambda: selective.fit(X, frame["defect"]).predict_proba(X),
        "crosslier_scores": lambda: riskmodels.crosslier_scores(X.drop(columns="use"), X["use"], random_state=0),
        "mcar_test": lambda: mcar_test(X, random_state=0),
        "detect_shift": lambda: detect_shift(X[: len(X) // 2], X[len(X) // 2 :], random_state=0),
    }


def measured(work):
    """One turn of a short job is mostly noise, so that gets the median of three."""
    forget_peak()
    turns = [timed(work).wall]
    if turns[0] < SHORT_SECONDS:
        turns += [timed(work).wall, timed(work).wall]
    return median(turns), peak_gigabytes()


if __name__ == "__main__":
    for warm_up in estimators("2,000").values():
        warm_up()
    print(json.dumps({name: measured(work) for name, work in estimators(sys.argv[1]).items()}))
