"""Reading each format, beside its library's plain call, in CPU seconds."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat

from benchmarks.harness import timed
from benchmarks.scoring_speed import simulate
from expectations import read_table
from flows.scoring.export import write_csv, write_workbook


def write_xls(frame, path):
    import xlwt

    workbook = xlwt.Workbook()
    sheet = workbook.add_sheet("Records")
    for i, row in enumerate([list(frame), *frame.to_numpy(object).tolist()]):
        for j, value in enumerate(row):
            if pd.notna(value):
                sheet.write(i, j, value)
    workbook.save(path)


FORMATS = {
    "csv": (1_000_000, write_csv, pd.read_csv),
    "csv.zip": (50_000, partial(pd.DataFrame.to_csv, index=False), pd.read_csv),
    "parquet": (1_000_000, pd.DataFrame.to_parquet, pd.read_parquet),
    "feather": (1_000_000, pd.DataFrame.to_feather, pd.read_feather),
    "json": (50_000, partial(pd.DataFrame.to_json, orient="records"), pd.read_json),
    "dta": (50_000, pyreadstat.write_dta, pyreadstat.read_dta),
    "sav": (50_000, pyreadstat.write_sav, pyreadstat.read_sav),
    "sas7bdat": (50_000, pyreadstat.write_sas7bdat, pyreadstat.read_sas7bdat),
    "xlsx": (10_000, write_workbook, pd.read_excel),
    "xls": (10_000, write_xls, pd.read_excel),
}


def main():
    frame = simulate(1_000_000, 0, np.random.default_rng(0))
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("category"), "str") | {"violation": int})
    with tempfile.TemporaryDirectory() as folder:
        for suffix, (rows, write, plain) in FORMATS.items():
            write(frame.head(rows), path := Path(folder, f"rows.{suffix}"))
            ours, theirs = (min(timed(read, path).cpu for _ in range(2)) for read in (read_table, plain))
            print(
                f"{suffix}, {rows:,} rows: {ours:.2f} s against {theirs:.2f} s, ratio {ours / theirs:.1f}", flush=True
            )


if __name__ == "__main__":
    main()
