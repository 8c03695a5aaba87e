import threading
from contextlib import closing

import pandas as pd
import pytest
import uvicorn
from openpyxl import load_workbook
from playwright.sync_api import expect

from flows.review.app import create_app
from flows.serving.ports import address_of, listen
from tests.support.review import PASSWORD, find_record, judge, line, queue_of

expect.set_options(timeout=60_000)


@pytest.fixture
def address(store, accounts):
    server = uvicorn.Server(uvicorn.Config(create_app(store), log_level="error", timeout_graceful_shutdown=1))
    with closing(listen("127.0.0.1", 0, "--port")) as listener:
        (thread := threading.Thread(target=server.run, args=[[listener]])).start()
        yield address_of(listener)
        server.should_exit = True
        thread.join()


@pytest.fixture
def app(page, address):
    """Signed in, on the queue. No page may raise an error, break its own policy or ask another host for anything."""
    trouble = []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda request: request.url.startswith(address) or trouble.append(request.url))
    page.goto(address)
    page.get_by_label("Name").fill("anna")
    page.get_by_label("Password").fill(PASSWORD)
    go(page, "Enter")
    yield page
    assert trouble == []


def go(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def latest(store):
    return store.judgements("waste")[["answer", "true_category"]].fillna("").to_numpy().tolist()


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
    expect(app.get_by_role("status")).to_contain_text("ben judged it differently")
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
