"""The report as Chromium shows and prints it."""

import subprocess
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from audits.data.history import EarlierRun, History
from audits.evidence import Evidence
from audits.report import render
from audits.report.figures import draw
from audits.results import Figure, Guide, Listing
from tests.support.audits import audit_of, finding, section
from tests.support.programs import find_program
from tests.support.records import records_of

HOSTILE = '"><img src=x onerror=alert(1)></svg><script>alert(1)</script>{{ 7*7 }} `<b>`'
LONG = "a_very_long_column_name_" * 12
NAMES = [HOSTILE, LONG + "one", LONG + "two", "WWWW MMMM " * 9, "收入水平" * 12, "price", "b"]

CRAMPED_TEXT = """() => [...document.querySelectorAll(':is(.panel, .phone) > svg')].flatMap(svg => {
    const frame = svg.getBoundingClientRect(), faults = []
    const texts = [...svg.querySelectorAll('text')].filter(text => text.textContent && frame.width)
    texts.forEach((text, i) => {
        const a = text.getBoundingClientRect()
        if (Math.max(frame.left - a.left, a.right - frame.right, frame.top - a.top, a.bottom - frame.bottom) > 1)
            faults.push('clipped: ' + text.textContent)
        for (const other of texts.slice(0, i)) {
            const b = other.getBoundingClientRect()
            const slanted = text.hasAttribute('transform') && other.hasAttribute('transform')
            if (!slanted && a.left < b.right && b.left < a.right && a.top < b.bottom - 1 && b.top < a.bottom - 1)
                faults.push(text.textContent + ' overlaps ' + other.textContent)
        }
    })
    return faults
})"""


def figures():
    rng = np.random.default_rng(0)
    x = rng.normal(size=len(NAMES))
    rows = pd.DataFrame({"y": NAMES, "x": x, "low": x - 0.4, "high": x + 0.4, "flagged": x > 0.3})
    rows.loc[0, "high"], rows.loc[1, "x"] = np.inf, np.nan
    paired = pd.concat([rows.assign(series=HOSTILE, panel=LONG), rows.assign(series="after", panel=LONG, x=x + 0.2)])
    crowd = pd.DataFrame({"x": 0.5 + x / 50, "y": 0.8 + x / 90, "label": NAMES, "series": NAMES, "flagged": x > 0.6})
    months = pd.DataFrame({"x": pd.date_range("2021-01-01", periods=36, freq="MS"), "y": rng.random(36) * 1e6})
    months = months.assign(low=months["y"] * 0.8, high=months["y"] * 1.2)
    cells = pd.DataFrame([(a, b, rng.random()) for a in NAMES for b in NAMES], columns=["x", "y", "value"])
    guides = (Guide("x", 0, label=HOSTILE), Guide("x", -0.1, 0.1, "Too small to matter"))
    return (
        Figure("intervals", HOSTILE, rows, HOSTILE, LONG, guides=guides),
        Figure("intervals", "Two series", paired, x_label="Effect"),
        Figure("bars", "Bars", rows[["y", "x"]].assign(x=x * 1e7), x_label=HOSTILE, x_format="count"),
        Figure("lines", "A crowd", crowd, "", "Across", HOSTILE * 3, "auc", "percent", (Guide("diagonal"),)),
        Figure("lines", "Months", pd.concat([months.assign(panel=name) for name in NAMES[:3]]), y_format="count"),
        Figure("lines", "One point", months.head(1)),
        Figure("grid", "Cells", cells, x_label=HOSTILE, y_label=HOSTILE),
    )


@pytest.fixture(scope="module")
def report():
    frame = pd.DataFrame({HOSTILE: [1.0, 2.0], "violation": [0, 1]})
    records = records_of(frame, columns={"outcome": "violation"}, purpose=HOSTILE, owner=HOSTILE)
    listings = (
        Listing(HOSTILE, pd.DataFrame({HOSTILE: NAMES, "Rate": 0.25}), HOSTILE, {"Rate": "percent"}),
        Listing("Detail", pd.DataFrame({"Text": ["folded-away"]}), folded=True),
        Listing("Records", pd.DataFrame({"Id": ["person-0042"]}), holds_rows=True),
    )
    gaps = [finding("gaps", subject=name, summary=f"{name[:90]} has gaps.", action=HOSTILE) for name in NAMES]
    sections = (
        section("gaps", *gaps, lead=HOSTILE, exhibits=figures() + listings, assumptions=(HOSTILE,), omitted=(HOSTILE,)),
        section("policy", question="decisions", status="skipped", reason="Add `decision: COLUMN`."),
        section("shift", finding("shift", "failed", "critical"), status="failed", reason="It crashed."),
    )
    return render(audit_of(*sections, records=records, before=(finding("gaps", "old", summary=HOSTILE),)))


@pytest.fixture
def opened(page, report, tmp_path):
    """The page, and everything that it asked for or complained of while loading."""
    events = []
    page.on("request", lambda request: events.append(request.url))
    page.on("console", lambda message: events.append(message.text))
    page.on("dialog", lambda dialog: (events.append("dialog"), dialog.dismiss()))
    (tmp_path / "report.html").write_text(report.full, encoding="utf-8")
    page.goto((tmp_path / "report.html").as_uri())
    return page, events


def test_loads_nothing_else_and_keeps_hostile_text_as_text(opened):
    page, events = opened
    assert events == [page.url]
    assert page.locator("script, img, iframe, object, b:not(.action b, .questions b)").count() == 0
    assert page.locator("td", has_text=HOSTILE).count() == 1
    assert page.locator(".panel > svg").count() == 9
    assert HOSTILE in page.locator(".panel > svg").first.get_attribute("aria-label")


def test_labels_neither_overlap_nor_leave_their_figure(opened):
    page, _ = opened
    assert page.evaluate(CRAMPED_TEXT) == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_on_a_phone_figures_are_legible_and_the_contents_stay(opened):
    page, _ = opened
    page.set_viewport_size({"width": 375, "height": 700})
    scales = page.evaluate(
        """[...document.querySelectorAll(':is(.panel, .phone) > svg')]
        .map(svg => svg.getBoundingClientRect().width / svg.viewBox.baseVal.width).filter(Boolean)"""
    )
    assert len(scales) == 9 and min(scales) * 12 > 10
    assert page.evaluate(CRAMPED_TEXT) == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.locator("nav a", has_text="Not checked").is_visible()


def test_links_work_in_a_sandboxed_blob_which_is_how_mlflow_shows_a_page(opened, report):
    page, _ = opened
    page.goto("about:blank")
    page.set_content('<iframe sandbox="allow-scripts" style="width:1200px;height:600px"></iframe>')
    show = "html => document.querySelector('iframe').src = URL.createObjectURL(new Blob([html], {type: 'text/html'}))"
    page.evaluate(show, report.public)
    frame = page.frame_locator("iframe")
    frame.locator("nav a", has_text="Not checked").click()
    expect(frame.locator("#not-checked h2")).to_be_in_viewport()


def test_a_long_name_is_wrapped_and_not_cut():
    name = "race_and_ethnicity = Native Hawaiian or Other Pacific Islander alone, not Hispanic"
    (panel,) = draw(Figure("intervals", "Groups", pd.DataFrame({"y": [name], "x": [1.0]}))).panels
    assert "…" not in panel.svg + panel.narrow


def test_what_changed_names_the_last_run_and_gives_its_figures():
    before = finding("shift", subject="port", summary="It moved by 10 points.", size=1)
    now = replace(before, summary="It moved by 30 points.", size=3), finding("shift", "gaps", summary="Gaps rose.")
    frame = pd.DataFrame({"port": ["a", "b"], "notes": "", "violation": [0, 1]})
    records = records_of(frame, columns={"outcome": "violation", "ignore": ["notes"]})
    last = EarlierRun("20241201-090000-fedcba", datetime(2024, 12, 1, 9, tzinfo=UTC), "november.csv", 900)
    evidence = Evidence(records, History(findings=(before,), last_run=last))
    html = render(replace(audit_of(section("shift", *now)), evidence=evidence)).full
    assert all(text in html for text in ("1 December 2024", last.run_id, "Last run:</b> It moved by 10 points."))
    assert ">New</span> Gaps rose." in html and ">Worse</span> It moved by 30" in html
    assert "from every check and model: notes." in html


def test_first_screen_has_the_verdict_and_every_link_leads_somewhere(opened):
    page, _ = opened
    assert "incomplete" in page.locator(".verdict").inner_text()
    assert page.evaluate("document.querySelector('#summary').getBoundingClientRect().bottom <= innerHeight")
    assert page.evaluate("[...document.links].filter(a => !document.getElementById(a.hash.slice(1))).length") == 0


def test_a_failed_or_skipped_check_is_never_shown_as_passed(opened):
    page, _ = opened
    assert page.locator("#check-shift > header .status").inner_text() == "Failed to run"
    assert "Not checked" in page.locator(".questions li").nth(1).inner_text()
    assert "decision: COLUMN" in page.locator("#not-checked").inner_text()
    assert "It crashed." in page.locator("#not-checked").inner_text()


def test_prints_the_summary_first_folded_detail_and_the_signature_block_last(opened, tmp_path):
    page, _ = opened
    page.pdf(path=tmp_path / "report.pdf", format="A4")
    text = subprocess.check_output([find_program("pdftotext"), tmp_path / "report.pdf", "-"], text=True)
    pages = text.split("\f")[:-1]
    assert "The audit is incomplete" in pages[0]
    assert "folded-away" in text
    assert all("20250101-090000-abc123" in content for content in pages)
    assert all(word in pages[-1] for word in ("20250101-090000-abc123", "SHA-256", "Signature"))
    assert all(len(content.split()) > 12 for content in pages)


def test_explains_only_the_terms_that_it_uses():
    html = render(audit_of(section("gaps", lead="The Brier score is low, thanks to the anchors."))).full
    assert "<dt>Brier score, log loss" in html and "<dt>Anchor" in html and "<dt>Interval" in html
    assert "<dt>KS" not in html


def test_a_column_without_any_text_is_left_out():
    listing = Listing("Levels", pd.DataFrame({"Level": ["a", "b"], "Remark": ""}))
    html = render(audit_of(section("gaps", exhibits=(listing,)))).full
    assert ">Level<" in html and "Remark" not in html


def test_the_public_version_lacks_only_the_records(report):
    assert "person-0042" in report.full
    assert "person-0042" not in report.public
    assert "folded-away" in report.public


def test_stays_small_with_hundreds_of_columns_and_thousands_of_levels():
    names = [f"column_{number}" for number in range(300)]
    levels = pd.DataFrame({"y": [f"level {number}" for number in range(5000)], "x": 0.5, "text": "x" * 200})
    cells = pd.DataFrame([(a, b, 0.5) for a in names for b in names[:100]], columns=["x", "y", "value"])
    exhibits = (Figure("bars", "Levels", levels), Listing("Levels", levels), Figure("grid", "Cells", cells))
    html = render(audit_of(section("gaps", *(finding("gaps", subject=name) for name in names), exhibits=exhibits))).full
    assert len(html.encode()) < 600_000
    assert "Shows the first 600 of 5,000 rows." in html
    assert "1 warning needs attention" in html


def test_a_stopped_audit_says_what_broke_without_touching_absent_columns():
    records = records_of(pd.DataFrame({"month": ["2024-01-01"], "weight": [1.0]}), columns={"time": "month"})
    del records.frame["month"]
    broken = finding("contract", "absent", "critical", "month", summary="Column month is absent.")
    html = render(audit_of(section("contract", broken), records=records, stopped=True)).full
    assert "The data broke its contract" in html
    assert "Column <strong>month</strong> is absent." in html
    assert "No problem found" not in html


def test_a_figure_that_cannot_be_drawn_is_shown_as_its_numbers():
    figure = Figure("bars", "Odd", pd.DataFrame({"y": ["a"], "x": ["not a length"]}))
    html = render(audit_of(section("gaps", exhibits=(figure,)))).full
    assert "could not be drawn" in html
    assert "not a length" in html
