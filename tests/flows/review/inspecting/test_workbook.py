import html
import io
import shutil
import subprocess

import pandas as pd
import pytest
from openpyxl import Workbook, load_workbook

from flows.review.inspecting.workbook import import_judgements
from tests.support.review import LEVELS, judge, line, queue_of


class Sheet:
    """A downloaded workbook, edited by id as an inspector would."""

    def __init__(self, client, query="queue=waste"):
        self.book = load_workbook(io.BytesIO(client.get(f"/workbook?{query}").content))
        self.sheet = self.book.worksheets[0]
        self.columns = {cell.value: cell.column for cell in self.sheet[1]}
        self.lines = {cell.value: cell.row for cell in self.sheet["A"][1:]}

    def cell(self, record, column):
        return self.sheet.cell(self.lines[record], self.columns[column])

    def fill(self, record, **cells):
        for column, value in cells.items():
            self.cell(record, column).value = value

    def saved(self):
        self.book.save(file := io.BytesIO())
        return file


def judgements(store):
    return {int(key, 16): answer for key, answer in store.judgements("waste")[["key", "answer"]].to_numpy()}


def test_the_workbook_has_text_ids_drop_downs_and_no_formulas(store, anna):
    store.publish("waste", "run-2", pd.DataFrame([line(7), line(8, id="=1+1", values={"Verdict": "=2+2"})]), LEVELS)
    sheet = Sheet(anna)
    assert set(sheet.lines) == {"00007", "=1+1"}
    assert not any(cell.data_type == "f" for row in sheet.sheet for cell in row)
    assert sheet.cell("=1+1", "Verdict (value)").value == "=2+2"
    assert sheet.cell("00007", "true_category").number_format == "@"
    lists = [sheet.book[rule.formula1.split("!")[0]] for rule in sheet.sheet.data_validations.dataValidation]
    assert [[cell.value for cell in found["A"]] for found in lists] == [["confirmed", "correct", "unsure"], LEVELS]


def test_the_workbook_holds_the_filtered_list(anna):
    assert len(Sheet(anna, "queue=waste&category=plastic").lines) == 20
    assert Sheet(anna, "queue=waste&status=unsure").lines == {}


def test_judgements_come_back_and_every_row_that_did_not_match_is_listed(store, anna):
    store.publish("other", "run-1", queue_of([9]))
    sheet = Sheet(anna)
    sheet.fill("00000", verdict=" Confirmed", true_category="Glass ", note=42)
    sheet.fill("00001", verdict="Correct as declared")
    sheet.fill("00002", verdict="maybe")
    sheet.fill("00003", note="a note alone")
    sheet.fill("00004", verdict="unsure", reference=None)
    sheet.fill("00005", verdict="unsure", id="00006")
    sheet.fill("00007", verdict="confirmed", true_category="wood")
    sheet.fill("00008", verdict="confirmed")
    sheet.sheet.append([cell.value for cell in sheet.sheet[sheet.lines["00008"]]])
    sheet.sheet.cell(62, sheet.columns["verdict"], "correct")
    sheet.fill("00009", verdict="unsure", reference=Sheet(anna, "queue=other").cell("00009", "reference").value)

    outcome = import_judgements(store, "waste", sheet.saved(), "anna")
    unmatched = {sheet.lines[f"{number:05d}"] for number in (2, 3, 4, 5, 7, 8, 9)} | {62}
    assert {remark.row.line for remark in outcome.unmatched} == unmatched
    assert (outcome.saved, outcome.empty, judgements(store)) == (2, 51, {0: "confirmed", 1: "correct"})
    assert store.judgements("waste")["true_category"][0] == "glass"
    status = Sheet(anna, "queue=waste&status=confirmed").cell("00000", "status").value
    assert status.startswith("confirmed, truly glass (anna, ") and status.endswith(") 42")
    page = anna.post("/workbook?queue=waste", files={"file": sheet.saved()}).text
    assert "imported before: 2" in page and "not matched: 8" in page and "Were only some columns sorted?" in page


def test_importing_again_does_not_undo_a_later_judgement(store, anna):
    judge(store, 0, "unsure", "ben")
    sheet = Sheet(anna, "queue=waste&status=unsure")
    sheet.fill("00000", verdict="confirmed")
    assert "ben had judged" in import_judgements(store, "waste", sheet.saved(), "anna").noteworthy[0].text
    judge(store, 0, "correct", "ben")
    assert import_judgements(store, "waste", sheet.saved(), "anna").saved == 0
    assert judgements(store) == {0: "correct"}


def test_an_old_workbook_finds_the_records_that_it_showed(store, anna):
    store.publish("waste", "run-2", queue_of([0, 1], id=None))
    sheet = Sheet(anna)
    store.publish("waste", "run-3", pd.DataFrame([line(1, id=None, row=1), line(0, id=None, row=2, fingerprint="f2")]))
    sheet.fill("Row 1", verdict="confirmed")
    sheet.fill("Row 2", verdict="correct")
    assert len(import_judgements(store, "waste", sheet.saved(), "anna").noteworthy) == 1
    assert judgements(store) == {0: "confirmed", 1: "correct"}
    assert set(store.judgements("waste")["fingerprint"]) == {"f1"}


def test_ids_that_a_workbook_cannot_hold_still_match(store, anna):
    store.publish("waste", "run-2", queue_of([0], id=" a\x01b\r\nc "))
    sheet = Sheet(anna)
    sheet.fill(*sheet.lines, verdict="unsure")
    assert import_judgements(store, "waste", sheet.saved(), "anna").saved == 1


@pytest.mark.parametrize("is_workbook", [False, True])
def test_another_file_gets_a_clear_message(anna, is_workbook):
    file = io.BytesIO(b"id,verdict\n")
    if is_workbook:
        Workbook().save(file)
    response = anna.post("/workbook?queue=waste", files={"file": file})
    assert response.status_code == 422
    assert ("no rows under the headings" if is_workbook else "not an Excel workbook") in response.text


def test_a_workbook_older_than_my_own_verdict_does_not_overrule_it(store, anna):
    older = Sheet(anna)
    judge(store, 0, "correct")
    newer = Sheet(anna, "queue=waste&status=correct")
    for sheet in (older, newer):
        sheet.fill("00000", verdict="unsure")
    (remark,) = import_judgements(store, "waste", older.saved(), "anna").unmatched
    assert "older than your own verdict" in remark.text and judgements(store) == {0: "correct"}
    assert import_judgements(store, "waste", newer.saved(), "anna").saved == 1


@pytest.mark.parametrize(("heading", "cell"), [("note", "Seen"), ("true_category", "glass")])
def test_a_renamed_heading_is_named_and_its_cells_can_follow(store, anna, heading, cell):
    sheet = Sheet(anna)
    sheet.fill("00000", verdict="confirmed", **{heading: cell})
    sheet.sheet.cell(1, sheet.columns[heading], "Remark")
    page = html.unescape(anna.post("/workbook?queue=waste", files={"file": sheet.saved()}).text)
    assert f'no column headed "{heading}", and "Remark" is not known' in page and "notice good" not in page
    sheet.sheet.cell(1, sheet.columns[heading], heading)
    assert import_judgements(store, "waste", sheet.saved(), "anna").saved == 1


def awkward_queue(store):
    rows = [("900", "007", "a\uffffb"), ("12,500.5", "12", "c"), ("empty", "3", "d")]
    lines = [line(at, values=dict(zip(["price", "code", "text"], row, strict=True))) for at, row in enumerate(rows)]
    store.publish("waste", "run-2", pd.DataFrame(lines), LEVELS)


def test_numbers_are_numbers_under_filters_and_any_character_can_be_exported(store, anna):
    awkward_queue(store)
    sheet = Sheet(anna)
    columns = [[sheet.cell(record, name).value for record in sorted(sheet.lines)] for name in ("price", "code", "text")]
    assert columns == [[900, 12500.5, None], ["007", "12", "3"], ["a\ufffdb", "c", "d"]]
    assert sheet.sheet.auto_filter.ref == "A1:M4"
    assert sheet.sheet.column_dimensions["G"].width >= 40 and sheet.sheet.column_dimensions["E"].width > len(
        "confirmed"
    )


def test_a_workbook_comes_back_through_libreoffice(store, anna, tmp_path):
    if not (office := shutil.which("soffice")):
        pytest.skip("They need LibreOffice. Install Debian's libreoffice-calc.")
    awkward_queue(store)
    sheet = Sheet(anna)
    sheet.fill("00000", verdict="confirmed", true_category="glass", note="Zoë saw it")
    (tmp_path / "filled.xlsx").write_bytes(sheet.saved().getvalue())
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    convert = [office, profile, "--headless", "--convert-to", "xlsx", "--outdir", "saved", "filled.xlsx"]
    subprocess.run(convert, cwd=tmp_path, check=True, capture_output=True)
    saved = load_workbook(tmp_path / "saved" / "filled.xlsx").worksheets[0]
    assert (saved["A2"].value, saved["K2"].value, saved.auto_filter.ref) == ("00000", 900, "A1:M4")
    assert len(saved.data_validations.dataValidation) == 2
    with (tmp_path / "saved" / "filled.xlsx").open("rb") as file:
        outcome = import_judgements(store, "waste", file, "anna")
    assert (outcome.saved, outcome.unmatched, list(store.judgements("waste")["true_category"])) == (1, [], ["glass"])
