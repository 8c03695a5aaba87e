"""False alarms and power of the data checks on tables with seasons: python -m benchmarks.seasons"""

from itertools import product

import numpy as np
import pandas as pd

from audits.checks import contract, shift
from benchmarks.harness import reference_table, report
from tests.support.batches import alerts, evidence_of
from tests.support.seasons import COLUMNS, seasonal_years

WEATHER = {"temperatureMax", "humidity", "windSpeed", "precipIntensity"}
MONTHS = {"one to two years": range(13, 25), "two to three years": range(25, 37), "four years": range(48, 60)}


def tables(months, first_seed):
    """Ending in every month, with a mild and a strong season, dated by day and by month."""
    for seed, (length, amplitude, daily) in enumerate(product(months, (0.5, 2), (True, False)), first_seed):
        # A peak in one month that has come only once is a bad month to any test.
        peak = 0.4 if length >= 24 else 0.1
        yield seasonal_years(length, amplitude=amplitude, peak=peak, daily=daily, seed=seed)


def false_alarms():
    for name, months in MONTHS.items():
        warned = [
            bool(alerts(shift.check(evidence)) | alerts(contract.check(evidence)))
            for evidence in (evidence_of(table, columns=COLUMNS) for table in tables(months, 0))
        ]
        report(f"Faultless audits that warn, of {len(warned)}: {name}", np.mean(warned), at_most=0.05)


def power():
    for (name, months), last in product(MONTHS.items(), (None, 3)):
        found, dated = [], []
        for number, table in enumerate(tables(months, 100)):
            month = table["day"].dt.to_period("M")
            first = month.max() - (last or round(month.nunique() / 5)) + 1
            table.loc[month >= first, "demand"] += 0.3 if number % 3 else -0.3
            findings = shift.check(evidence_of(table, columns=COLUMNS)).findings
            began = [f.evidence.get("began") for f in findings if (f.code, f.subject) == ("column_moved", "demand")]
            found.append(bool(began))
            dated += [each in [(first + step).strftime("%B %Y") for step in (-1, 0, 1)] for each in began]
        where = f"the last {last} months" if last else "the last fifth"
        report(f"0.3 sd beyond the season in {where} is found, of {len(found)}: {name}", np.mean(found), at_least=0.9)
        report(f"  and dated to within a month, of {len(dated)}", np.mean(dated))


def chicago():
    table = reference_table("chicago_food")
    columns = {"id": "Inspection_ID", "entity": "License", "time": "Inspection_Date", "outcome": "critical_found"}
    ends, warned = pd.period_range("2012-12", "2014-10", freq="M"), []
    for end in ends:
        rows = table[pd.to_datetime(table["Inspection_Date"]) <= end.end_time]
        warned.append(WEATHER & {name for _, name in alerts(shift.check(evidence_of(rows, columns=columns)))})
    report(f"Chicago's weather warns, over {len(ends)} last months", np.mean(list(map(bool, warned))))
    print({str(end): sorted(names) for end, names in zip(ends, warned, strict=True) if names})


if __name__ == "__main__":
    false_alarms()
    power()
    chicago()
