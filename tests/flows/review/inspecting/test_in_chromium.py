import pandas as pd
import pytest
from openpyxl import load_workbook
from playwright.sync_api import expect
from sqlalchemy import select, text

from flows.review.tables import Judgement
from tests.support.review import PASSWORD, find_record, go, judge, line, queue_of, sign_in

expect.set_options(timeout=60_000)
both_databases = pytest.mark.parametrize("database_url", ["sqlite", "postgresql"], indirect=True)


@pytest.fixture
def app(watched, address):
    """Signed in, on the queue."""
    return sign_in(watched, address, "anna")


def given(store):
    with store.session() as session:
        return [(each.inspector, each.in_words, each.note) for each in session.scalars(select(Judgement))]


def latest(store):
    return store.judgements("waste")[["answer", "true_category"]].fillna("").to_numpy().tolist()


@both_databases
def test_working_through_a_queue_by_keyboard(app, store):
    store.publish("waste", "run-2", queue_of([0, 2, 4, 6]), ["glass"])
    app.reload()
    go(app, "Enter")
    app.keyboard.press("Enter")
    app.keyboard.press("s")
    app.keyboard.press("n")
    app.keyboard.type("2 bales, quite heavy")
    go(app, "Enter")
    expect(app.get_by_role("status")).to_contain_text("00000 is confirmed, true category metal")
    go(app, "ArrowRight")
    expect(app.locator("h1")).to_contain_text("00004")
    go(app, "ArrowLeft")
    for keys in (["2"], ["1", "t", "g"], ["1"]):
        for key in keys:
            app.keyboard.press(key)
        go(app, "Enter")
    expect(app.get_by_text("All done")).to_be_visible()
    go(app, "u")
    app.keyboard.press("3")
    go(app, "Enter")
    assert latest(store) == [["confirmed", "metal"], ["correct", ""], ["confirmed", "glass"], ["unsure", ""]]
    app.get_by_label("Find an id").fill("00000")
    go(app, "Enter")
    app.get_by_role("link", name="00000").click()
    expect(app.locator(".history")).to_contain_text("2 bales, quite heavy")


def test_filtering_and_judging_by_mouse_beside_a_colleague(app, store):
    app.get_by_role("link", name="Lower scores").click()
    expect(app.get_by_role("link", name="Higher scores")).to_be_visible()
    app.get_by_label("Category").select_option("plastic")
    expect(app.locator("tbody tr")).to_have_count(20)
    app.get_by_role("link", name="00002").click()
    expect(app.locator("circle.here")).to_have_count(2)
    dot, usual, suggested = (app.locator(part).first.bounding_box() for part in ("circle", ".band", ".suggested .band"))
    assert usual["x"] + usual["width"] < suggested["x"] < dot["x"] < suggested["x"] + suggested["width"]

    judge(store, 2, "correct", "ben")
    app.get_by_label("Confirmed").check()
    app.get_by_label("True waste type").select_option("glass")
    app.get_by_role("button", name="Save").click()
    expect(app.get_by_role("status")).to_contain_text("ben judged it differently: correct")
    expect(app.locator("h1")).to_contain_text("00005")
    app.get_by_role("link", name="waste").click()
    app.get_by_role("link", name="Confirmed 1").click()
    app.get_by_role("link", name="00002").click()
    expect(app.locator(".history li")).to_contain_text(["anna", "ben"])


def test_a_page_from_before_a_new_run_judges_what_it_showed(app, store):
    go(app, "Enter")
    store.publish("waste", "run-2", queue_of([0], fingerprint="f2", score=20.0))
    app.keyboard.press("2")
    go(app, "Enter")
    expect(app.get_by_role("status")).to_contain_text("values that you saw")
    assert (find_record(store, 0).status, find_record(store, 0, fingerprint="f2").status) == ("correct", "open")


def test_the_round_trip_through_excel(app, store, tmp_path):
    with app.expect_download() as download:
        app.get_by_role("link", name="Download workbook").click()
    download.value.save_as(path := tmp_path / download.value.suggested_filename)
    book = load_workbook(path)
    book.active["E2"], book.active["E3"] = "unsure", "perhaps"
    book.save(path)
    app.get_by_label("Filled-in workbook").set_input_files(path)
    app.get_by_role("button", name="Import").click()
    expect(app.locator("tbody tr")).to_contain_text('"perhaps" is not a verdict')
    assert latest(store) == [["unsure", ""]]


def test_values_stay_text_and_a_phone_needs_no_sideways_scrolling(app, store, address):
    markup = "\"'><img src=x>{{ 7 * 7 }}&a=/#" + "w" * 80
    texts = dict.fromkeys(["id", "column", "declared", "reasons"], markup) | {"values": {markup: markup}}
    store.publish(markup, markup, pd.DataFrame([line(0, **texts, suggested=markup + "2")]), ["glass"])
    app.set_viewport_size({"width": 400, "height": 800})
    app.goto(address)
    for _ in ("queues", "queue"):
        with app.expect_navigation():
            app.get_by_role("link", name=markup).click()
        expect(app.locator("h1")).to_contain_text(markup)
        assert app.locator("main img").count() == 0
        assert app.evaluate("document.documentElement.scrollWidth") == 400
    app.keyboard.press("s")
    go(app, "Enter")
    assert list(store.judgements(markup)["true_category"]) == [markup + "2"]


def test_t_on_a_fresh_record_leads_to_the_true_category(app, store):
    go(app, "Enter")
    app.keyboard.type("tglass")
    go(app, "Enter")
    assert given(store) == [("anna", "confirmed, truly glass", "")]


def test_keys_pressed_during_a_slow_save_do_nothing(app, store):
    go(app, "Enter")
    app.keyboard.press("2")
    # From within the page, since Playwright itself would wait for the navigation to end.
    form_then = app.evaluate("""() => {
        const press = (key) => document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
        const form = document.querySelector(".verdict");
        ["Enter", "3", "Enter"].forEach(press);
        return [form.ariaBusy, form.elements.verdict.value];
    }""")
    expect(app.get_by_role("status")).to_contain_text("is correct")
    assert form_then == ["true", "correct"] and given(store) == [("anna", "correct", "")]


@both_databases
def test_a_note_outlasts_a_skip_and_an_expired_sign_in_but_not_its_saving(app, store):
    go(app, "Enter")
    app.keyboard.type("3nHalf a thought")
    app.keyboard.press("Escape")
    go(app, "ArrowRight")
    go(app, "ArrowLeft")
    with store.session.begin() as session:
        session.execute(text("DELETE FROM sign_ins"))
    go(app, "Enter")
    app.get_by_label("Name").fill("anna")
    app.get_by_label("Password").fill(PASSWORD)
    go(app, "Enter")
    expect(app.get_by_text("not saved yet")).to_be_visible()
    go(app, "Enter")
    assert given(store) == [("anna", "unsure", "Half a thought")]
    go(app, "u")
    expect(app.get_by_label("Note")).to_have_value("")


def test_on_a_phone_return_starts_a_new_line(phone, address, store):
    sign_in(phone, address, "anna").get_by_role("link", name="Start reviewing").tap()
    phone.get_by_label("Unsure").tap()
    phone.get_by_label("Note").tap()
    phone.keyboard.type("One\nTwo")
    phone.get_by_role("button", name="Save").tap()
    expect(phone.get_by_role("status")).to_be_visible()
    assert given(store) == [("anna", "unsure", "One\nTwo")]


def test_enter_on_a_record_that_another_judged_saves_nothing(app, store, address):
    judge(store, 0, "correct", "ben")
    app.goto(f"{address}/records/{find_record(store, 0).reference}")
    expect(app.get_by_text("ben has already judged it: correct")).to_be_visible()
    app.keyboard.press("Enter")
    expect(app.locator("[name=verdict]:focus:invalid")).to_have_count(1)
    assert given(store) == [("ben", "correct", "")]


def test_the_filter_and_the_page_outlast_a_search_and_a_record(app):
    with app.expect_navigation():
        app.get_by_label("Category").select_option("paper")
    go(app, "ArrowRight")
    page = app.locator(".row-link").all_inner_texts()
    with app.expect_navigation():
        app.locator(".row-link").first.click()
    go(app, "q")
    app.get_by_label("Find an id").fill("17")
    go(app, "Enter")
    expect(app.get_by_label("Category")).to_have_value("paper")
    app.get_by_role("link", name="Back to the list").click()
    expect(app.locator(".row-link")).to_have_text(page)
    assert len(page) == 15


def test_an_upload_that_is_too_large_has_a_way_back(page, address, tmp_path):
    with (large := tmp_path / "large.xlsx").open("wb") as file:
        file.truncate(65 * 2**20)
    sign_in(page, address, "anna").get_by_label("Filled-in workbook").set_input_files(large)
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_role("alert")).to_contain_text("larger than 64 MB")
    page.get_by_role("link", name="Go back").click()
    expect(page.locator("h1")).to_have_text("waste")
