import pickle
import re

import numpy as np
import pandas as pd
import pytest

from expectations import detect_shift
from expectations.shift.drift_report import MOST_ROWS, DriftReport

MARKUP = "</script><script>window.injected = true</script>"


def odd_table(seed, rows=400):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "weight": rng.normal(size=rows),
            "price": rng.normal(size=rows),
            "target": rng.normal(size=rows),
            "index": rng.normal(size=rows),
            7: pd.array(rng.choice([1, 2, None], rows), dtype="Int64"),
            "empty": None,
            "constant": 1.0,
            "infinite": np.where(rng.random(rows) < 0.1, np.inf, rng.normal(size=rows)),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(90, size=rows), unit="D"),
            MARKUP: rng.choice([MARKUP, "plain", None], rows),
        }
    )


def verdicts(path):
    pattern = r'"column_name": "([^"]*)".*?"data_drift": "(Detected|Not Detected)"'
    return {name.strip(): verdict == "Detected" for name, verdict in re.findall(pattern, path.read_text())}


def test_evidently_shows_our_verdict_on_every_column_however_odd(tmp_path, page):
    reference, current = odd_table(0), odd_table(1)
    current = current.assign(weight=current["weight"] + 1, price=np.nan).drop(columns="constant")
    DriftReport.of(reference, current, detect_shift(reference, current)).save(tmp_path / "drift.html")
    shown = verdicts(tmp_path / "drift.html")
    assert len(shown) == reference.shape[1]
    assert {name for name, drifted in shown.items() if drifted} == {"weight", "price", "constant"}

    requests = []
    page.route(re.compile("^https?:"), lambda route: (requests.append(route.request.url), route.abort()))
    page.goto((tmp_path / "drift.html").as_uri())
    page.get_by_text("3 of 10 columns moved").wait_for()
    assert page.evaluate("window.injected") is None
    assert requests == []


@pytest.mark.parametrize("columns", [["weight"], [7], ["empty"]])
@pytest.mark.parametrize("rows", [1, 100])
def test_a_single_column_or_row_can_be_drawn(tmp_path, columns, rows):
    reference, current = odd_table(0)[columns], odd_table(1, rows)[columns]
    DriftReport.of(reference, current, detect_shift(reference, current)).save(tmp_path / "drift.html")
    assert verdicts(tmp_path / "drift.html") == {str(columns[0]): False}


def test_the_report_keeps_a_bounded_sample_with_the_moved_columns():
    rng = np.random.default_rng(0)
    reference, current = (pd.DataFrame(rng.normal(size=(2 * MOST_ROWS, 40))) for _ in range(2))
    current[39] += 1
    report = pickle.loads(pickle.dumps(DriftReport.of(reference, current, detect_shift(reference, current))))
    assert report.current.shape == (MOST_ROWS, 30)
    assert report.current.columns[0] == "39"
