import csv

import openpyxl
import pandas as pd
import pytest

from flows.scoring.export import write_csv, write_table, write_workbook

TEXTS = ["007", "=1+1", "+a", "-b", "@c", " =d", "-5", 'two\n"lines", é']
FRAME = pd.DataFrame({"=id": TEXTS, "level": pd.Categorical(TEXTS), "risk": -0.5, "verdict": None})


def test_csv_holds_no_live_formula(tmp_path):
    write_csv(FRAME, tmp_path / "a.csv")
    with (tmp_path / "a.csv").open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    expected = ["007", "'=1+1", "'+a", "'-b", "'@c", "' =d", "-5", TEXTS[-1]]
    assert header[0] == "'=id" and rows == [[text, text, "-0.5", ""] for text in expected]


def test_a_workbook_keeps_text_as_text_and_offers_choices(tmp_path):
    write_workbook(FRAME.assign(level="bell\a"), tmp_path / "a.xlsx", choices={"verdict": ["yes, really", "=no"]})
    workbook = openpyxl.load_workbook(tmp_path / "a.xlsx")
    sheet = workbook.active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [(text, "s") for text in ["=id", *TEXTS]]
    (rule,) = sheet.data_validations.dataValidation
    name, cells = rule.formula1.split("!")
    assert str(rule.sqref) == "D2:D9" and sheet["C2"].value == -0.5
    assert [(cell.value, cell.data_type) for (cell,) in workbook[name][cells]] == [("yes, really", "s"), ("=no", "s")]


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.xlsx"])
def test_a_failure_leaves_the_old_file_whole(tmp_path, name):
    def parts():
        yield FRAME
        raise OSError("disk full")

    (tmp_path / name).write_text("old")
    with pytest.raises(OSError, match="disk full"):
        write_table(parts(), tmp_path / name)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "old")]
