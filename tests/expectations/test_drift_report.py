import re

import numpy as np
import pandas as pd
import pytest

from expectations.shift.drift_report import drift_report

MARKUP = "</script><script>window.injected = true</script>"


def odd_table(seed, rows=400):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "weight": rng.normal(size=rows),
            "price": rng.normal(size=rows),
            "target": rng.normal(size=rows),
            "index": rng.normal(size=rows),
            "7": pd.array(rng.choice([1, 2, None], rows), dtype="Int64"),
            "empty": None,
            "constant": 1.0,
            "infinite": np.where(rng.random(rows) < 0.1, np.inf, rng.normal(size=rows)),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(90, size=rows), unit="D"),
            MARKUP: rng.choice([MARKUP, "plain", None], rows),
        }
    )


def psi(before, after):
    return drift_report(pd.DataFrame({"x": before}), pd.DataFrame({"x": after}), title="", preface="").psi["x"]


def by_hand(before, after):
    before, after = np.array(before) / sum(before), np.array(after) / sum(after)
    return ((after - before) * np.log(after / before)).sum()


def test_a_number_is_binned_by_the_references_deciles_with_gaps_as_one_more_whatever_its_outliers():
    before = [*range(999), 1e12, *[np.nan] * 50]
    after = [*range(1000), *range(900, 1000), *[np.nan] * 200]
    assert psi(before, after) == pytest.approx(by_hand([100] * 10 + [50], [100] * 9 + [200, 200]))


@pytest.mark.parametrize("sign", [1, -1])
def test_a_value_that_nearly_all_rows_share_has_a_bin_of_its_own(sign):
    before, after = (sign * np.r_[np.zeros(1000 - others), 1 + np.arange(others)] for others in (50, 300))
    assert psi(before, after) == pytest.approx(by_hand([950, 50], [700, 300]))


@pytest.mark.parametrize("values", [["a", "b", None], [0.1, 0.1000001, None]])
def test_levels_and_few_numbers_are_their_own_bins(values):
    before, after = (pd.Series(values).repeat(counts).tolist() for counts in ([50, 30, 20], [10, 60, 5]))
    assert psi(before, after) == pytest.approx(by_hand([50, 30, 20], [10, 60, 5]))


def test_the_page_names_the_audit_and_draws_every_column_however_odd(tmp_path, page):
    reference, current = odd_table(0), odd_table(1)
    current = current.assign(weight=current["weight"] + 1, price=np.nan)
    report = drift_report(reference, current, title=f"Audit {MARKUP}", preface=MARKUP)
    assert list(report.psi) == list(reference.columns)
    assert {name for name, value in report.psi.items() if value > 0.25} == {"weight", "price"}

    requests = []
    (tmp_path / "drift.html").write_text(report.page, encoding="utf-8")
    page.route(re.compile("^https?:"), lambda route: (requests.append(route.request.url), route.abort()))
    page.goto((tmp_path / "drift.html").as_uri())
    page.get_by_text(f"Drift score: {round(report.psi['weight'], 3)}").wait_for()
    assert page.get_by_text("Drift in column").count() == reference.shape[1]
    assert page.title() == page.get_by_role("heading", level=1).inner_text() == f"Audit {MARKUP}"
    assert page.evaluate("window.injected") is None
    assert requests == []


def test_a_single_row_gives_finite_figures():
    figures = drift_report(odd_table(0), odd_table(1, rows=1), title="", preface="").psi
    assert np.isfinite(list(figures.values())).all() and figures["empty"] == figures["constant"] == 0
