"""Deepchecks' model evaluation suite, with its defaults, on the planted models. It needs older libraries.

Run it from the repository's root, in an environment of its own: python -m benchmarks.peers.deepchecks_suite SEED
"""

import json
import logging
import os
import sys
import warnings

os.environ["DISABLE_DEEPCHECKS_ANONYMOUS_TELEMETRY"] = os.environ["DISABLE_LATEST_VERSION_CHECK"] = "True"

import deepchecks
from deepchecks.core import CheckFailure
from deepchecks.tabular import Dataset
from deepchecks.tabular.suites import model_evaluation
from sklearn.metrics import roc_auc_score

from benchmarks.harness import timed
from benchmarks.planted_models import cases

warnings.simplefilter("ignore")
deepchecks.set_verbosity(logging.ERROR)

# Every fourth model, since each takes half a minute.
for table, model, development, validation in list(cases(int(sys.argv[1])))[::4]:
    model.fit(development.drop(columns="y"), development["y"])
    words = list(development.select_dtypes(exclude="number"))
    datasets = [Dataset(rows, label="y", cat_features=words) for rows in (development, validation)]
    run = timed(model_evaluation().run, *datasets, model, with_display=False)
    line = {"table": table, "family": model.family, "defect": model.defect, "seconds": run.cpu}
    line["auc"] = roc_auc_score(validation["y"], model.predict_proba(validation)[:, 1])
    line["alarms"] = sorted({type(result.check).__name__ for result in run.value.get_not_passed_checks()})
    line["not run"] = sorted({type(r.check).__name__ for r in run.value.results if isinstance(r, CheckFailure)})
    print(json.dumps(line), flush=True)
