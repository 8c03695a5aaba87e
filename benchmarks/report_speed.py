"""The size of the report and the time to write it, on a wide table in which every column has a fault."""

import numpy as np
import pandas as pd
from scipy.special import expit

from audits.checks import model_card
from audits.report import render
from audits.report.summary import headline
from benchmarks.harness import report, timed
from flows.notebook import audit

ROWS, COLUMNS = 3000, 300


def wide_table():
    """Every column has gaps and shifts in the last quarter; one more has a level for about every other row."""
    rng = np.random.default_rng(0)
    month = rng.integers(1, 13, ROWS)
    values = rng.normal(size=(ROWS, COLUMNS)) + 0.6 * (month > 9)[:, None]
    margin = values[:, :3].sum(axis=1) - 1
    frame = pd.DataFrame(np.where(rng.random(values.shape) < 0.05, np.nan, values)).add_prefix("measurement_")
    return frame.assign(
        month=[f"2024-{number:02}-01" for number in month],
        supplier=[f"supplier {number}" for number in rng.integers(0, ROWS // 2, ROWS)],
        country=[f"country {number}" for number in rng.zipf(1.5, ROWS) % 150],
        sex=rng.choice(["f", "m"], ROWS),
        points=margin + rng.normal(size=ROWS),
        fraud=(rng.random(ROWS) < expit(margin)).astype(int),
    )


def both_versions(audited):
    pages = render(audited)
    return pages.full, pages.public


def main():
    columns = {"time": "month", "outcome": "fraud", "score": "points", "sensitive": ["country", "sex"]}
    audited = audit(wide_table(), columns=columns, train=False).audit
    rendering, brief = timed(both_versions, audited), headline(audited)
    report("report, megabytes", len(rendering.value[0].encode()) / 1e6, at_most=3)
    report("warnings after merging", len(brief.findings) + brief.more)
    report("figures", rendering.value[0].count("<figure"))
    report("rendering both versions, CPU seconds", rendering.cpu, at_most=1)
    report("model card, CPU seconds", timed(model_card.check, audited.contest).cpu)


if __name__ == "__main__":
    main()
