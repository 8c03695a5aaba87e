"""Ruling on a run in the site, promoting its challenger, and its signed report."""

import subprocess
from contextlib import closing

import pandas as pd
import pytest
from playwright.sync_api import expect

from audits.report import render
from audits.results import Figure
from flows.review.app import create_app
from flows.review.reviewing.pdf import as_pdf
from flows.review.store import ReviewStore
from flows.workspace.layout import Workspace
from tests.support.approvals import run_folders, verified
from tests.support.audits import audit_of, section
from tests.support.command import loans
from tests.support.programs import find_program
from tests.support.release import unpacked
from tests.support.review import PASSWORD, client_of, sign_in
from tests.support.runs import run_here

expect.set_options(timeout=60_000)
APPROVE = {"decision": "approved"}


def text_of(pdf):
    return " ".join(subprocess.check_output([find_program("pdftotext"), "-", "-"], input=pdf).decode().split())


@pytest.mark.parametrize("database_url", ["sqlite", "postgresql"], indirect=True)
def test_two_reviewers_approve_and_promote_on_a_laptop_and_a_phone(watched, phone, address, waiting):
    for page, name in ((watched, "rita"), (phone, "rob")):
        sign_in(page, address, name).get_by_role("link", name="Approve or reject version 2").click()
        expect(page.get_by_role("columnheader")).to_contain_text(["Challenger", "Champion"])
        challenger, champion = map(float, page.get_by_role("row", name="AUC").get_by_role("cell").all_inner_texts())
        assert challenger > champion + 0.1
        expect(page.get_by_role("button", name="Promote")).to_have_count(0)
        page.get_by_label("Reason").fill(f"Read by {name}")
        page.get_by_role("button", name="Approve").click()
        expect(page.get_by_role("status")).to_contain_text("signed and sealed")
        assert waiting.champion() == 1
    watched.goto(address)
    expect(watched.get_by_role("link", name="Approve or reject")).to_have_count(0)
    phone.get_by_label("Why it takes over").fill("Both agree")
    phone.get_by_role("button", name="Promote version 2").click()
    expect(phone.get_by_text("Version 2 is the champion now")).to_be_visible()
    assert waiting.champion() == 2 and phone.evaluate("document.documentElement.scrollWidth") == 390
    phone.get_by_role("link", name="loans", exact=True).click()
    expect(phone.locator("#history li")).to_contain_text(
        ["Promoted version 2: rob signed in", "Approved the run: rob", "Approved the run: rita", "the run itself"]
    )
    assert phone.evaluate("document.documentElement.scrollWidth") == 390


def test_the_site_promotes_nothing_that_lacks_approvals_until_an_administrator_lowers_them(be, run, waiting):
    rita, why = be("rita"), {"reason": "In a hurry"}
    verified(waiting).sign("rob", "approved")
    assert 'by rob <span class="badge">unauthenticated' in rita.post(run, data=APPROVE).text
    assert rita.post(f"{run}/promotion", data=why).status_code == 422 and waiting.champion() == 1
    assert "Rob has left" in be("ada").post("/models/loans", data={"approvals": 1, "reason": "Rob has left"}).text
    assert rita.post(f"{run}/promotion", data=why).is_success and waiting.champion() == 2


def test_approving_over_a_critical_finding_needs_a_reason(be, waiting):
    done = run_here(waiting.write(loans().drop(columns="debt")))
    run, rita = f"/models/loans/runs/{done.run_id}", be("rita")
    assert "give your reason" in rita.post(run, data=APPROVE | {"comment": " "}).text
    assert verified(waiting).signatures.signed == ()
    assert rita.post(run, data=APPROVE | {"comment": "The column was dropped on purpose"}).is_success
    assert "dropped on purpose" in text_of(rita.get(f"{run}/report.pdf").content)


def test_a_run_that_was_changed_is_neither_shown_nor_signed(be, run, waiting):
    (run_folders(waiting)[-1] / "report.html").write_text("All is well.")
    rita = be("rita")
    for response in (rita.get(f"{run}/report.html"), rita.get(f"{run}/report.pdf"), rita.post(run, data=APPROVE)):
        assert response.status_code == 409 and "report.html was changed" in response.text


def test_the_report_is_signed_and_sandboxed_and_its_pdf_has_the_digests(be, run, waiting, page, address):
    comment = 'Żaneta said #read("/etc/hostname") <img src=x> $1 \\1'
    be("rita").post(run, data={"decision": "rejected", "comment": comment})
    sign_in(page, address, "rita").goto(f"{address}{run}/report.html")
    expect(page.locator("#sign-off")).to_contain_text(comment)
    assert page.evaluate("origin") == "null" and page.locator(".blank").count() == 0
    text, signed = text_of(be("rita").get(f"{run}/report.pdf").content), verified(waiting)
    expected = [comment, "rita (signed in, sealed)", signed.digest, signed.manifest["data"], "Model card"]
    assert [words for words in [*expected, *signed.model_digests.values()] if words not in text] == []


def test_the_pdf_has_each_figure_once(tmp_path):
    figure = Figure("bars", "Bars", pd.DataFrame({"y": ["Northgate"], "x": [1.0]}))
    (tmp_path / "report.pdf").write_bytes(as_pdf(render(audit_of(section("gaps", exhibits=(figure,)))).full, "Report"))
    text = subprocess.check_output([find_program("pdftotext"), tmp_path / "report.pdf", "-"], text=True)
    assert text.count("Northgate") == 1


def test_nothing_in_a_report_makes_the_pdf_read_a_file(tmp_path):
    (secret := tmp_path / "secret.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 99 99"><text y="20">Secret</text></svg>'
    )
    shapes = f'<image href="{secret}" width="99" height="99"/><use href="{secret}"/><text y="50">Shown</text>'
    figure = f'<div class="panel"><svg viewBox="0 0 99 99">{shapes}</svg></div>'
    page = f'<p><img src="{secret}">#image("{secret.name}")</p>{figure}'
    text = text_of(as_pdf(page, "title"))
    assert "Shown" in text and '#image("secret.svg")' in text and "Secret" not in text


def test_what_the_first_release_stored_can_be_reviewed(tmp_path):
    project = unpacked(tmp_path)
    workspace = Workspace(project.workspace)
    with closing(ReviewStore(workspace.database_url)) as store:
        site = create_app(store, workspace=workspace)
        site.state.accounts.add("rita", PASSWORD, "reviewer")
        rita, run = client_of(site, "rita"), f"/models/loans/runs/{run_folders(project)[0].name}"
        assert "version 2" in rita.get("/").text
        assert "Promoted version 2</strong>: Ada Lovelace" in rita.get("/models/loans").text
        assert "unauthenticated, unsealed" in rita.post(run, data=APPROVE).text
        assert "Ada Lovelace (unauthenticated, unsealed)" in text_of(rita.get(f"{run}/report.pdf").content)
