import re
import signal
import subprocess
import threading
from contextlib import closing

import httpx
import pytest
from sqlalchemy import select, text

from expectations.errors import InputError
from flows.review.accounts import Accounts
from flows.review.inspecting.picture import strip
from flows.review.roles import User
from flows.review.store import ReviewStore
from flows.review.tables import Judgement
from tests.support.programs import free_port
from tests.support.release import unpacked
from tests.support.review import PASSWORD, RISKSCOPE, find_record, judge, queue_of, review_server, signed_in


def test_nothing_is_shown_or_saved_without_signing_in(store, stranger):
    record = f"/records/{find_record(store, 0).reference}"
    for path in ("/", "/queue?queue=waste", "/queue?queue=unknown", "/workbook?queue=waste", "/password", record):
        assert stranger.get(path).url.path == "/sign-in"
    assert "not saved" in stranger.post(record, data={"verdict": "confirmed"}).text
    assert stranger.post("/workbook?queue=waste", files={"file": b"x"}).url.path == "/sign-in"
    assert store.judgements("waste").empty


def test_signing_in_leads_back_only_to_the_apps_own_pages(stranger):
    for then, expected in [("/queue?queue=waste", "/queue?queue=waste"), ("//other.invalid", "/"), ("/\\x", "/")]:
        form = {"name": " Anna", "password": PASSWORD, "then": then}
        response = stranger.post("/sign-in", data=form, follow_redirects=False)
        assert response.headers["location"] == expected
    assert "HttpOnly" in response.headers["set-cookie"] and "SameSite=lax" in response.headers["set-cookie"]


def test_guessing_passwords_is_cut_off(stranger):
    for _ in range(10):
        assert "do not match" in stranger.post("/sign-in", data={"name": "anna", "password": "wrong"}).text
    assert "Too many" in stranger.post("/sign-in", data={"name": "anna", "password": PASSWORD}).text


@pytest.mark.parametrize("ending", ["sign out", "new password", "removal", "expiry"])
def test_a_cookie_stops_working(anna, accounts, store, ending):
    cookies = dict(anna.cookies)
    assert anna.get("/").url.path == "/queue"
    if ending == "sign out":
        anna.post("/sign-out")
    elif ending == "new password":
        accounts.set_password("anna", "another long password")
    elif ending == "removal":
        accounts.remove("anna")
    else:
        with store.session.begin() as session:
            session.execute(text("UPDATE sign_ins SET expires_at = '2020-01-01 00:00:00'"))
    anna.cookies = cookies
    assert anna.get("/").url.path == "/sign-in"


def test_an_inspector_changes_her_password(anna, accounts):
    form = {"current": PASSWORD, "new": "twelve letters", "repeated": "twelve letters"}
    for mistake in ({"current": "wrong"}, {"repeated": "other"}, {"new": "short", "repeated": "short"}):
        assert anna.post("/password", data=form | mistake).status_code == 422
    assert "Changed" in anna.post("/password", data=form).text
    assert accounts.accepts("anna", "twelve letters") and not accounts.accepts("anna", PASSWORD)


def test_other_sites_are_refused_even_with_a_valid_cookie(store, anna):
    record = f"/records/{find_record(store, 0).reference}"
    for headers in (
        {"origin": "https://other.invalid"},
        {"origin": "http://127.0.0.1:9"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"sec-fetch-site": "same-site"},
        {"host": "other.invalid", "origin": "http://other.invalid"},
    ):
        assert anna.post(record, data={"verdict": "confirmed"}, headers=headers).status_code in (400, 403)
        assert anna.get(record, headers=headers).status_code in (400, 403)
    assert store.judgements("waste").empty
    assert anna.get(record, headers={"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}).is_success


def test_wrong_addresses_get_a_page_that_says_so(anna):
    for path, status in [("/queue?queue=x", 404), ("/records/x", 404), ("/queue?queue=waste&status=x", 422)]:
        response = anna.get(path)
        assert (response.status_code, "That did not work" in response.text) == (status, True)


def test_a_refused_judgement_keeps_its_note(store, anna):
    form = {"verdict": "confirmed", "true_category": "wood", "note": "Opened the container"}
    response = anna.post(f"/records/{find_record(store, 0).reference}", data=form)
    assert response.status_code == 422 and "Opened the container</textarea>" in response.text


def test_a_surprising_outcome_is_not_called_false(store, anna):
    store.publish("waste", "run-2", queue_of([0], kind="surprising", column="violation", declared="yes"))
    page = anna.get(f"/records/{find_record(store, 0).reference}").text
    assert "surprising, not wrong" in page and "Correct as recorded" in page and "declaration" not in page


def test_the_picture_keeps_numbers_in_order_and_in_frame():
    drawn = strip({"value": 10, "declared": [0, 1, 2], "suggested": [5, 6, 8]})
    assert (drawn.declared.low, drawn.suggested.low, drawn.value) == (4, 50, 96)
    assert strip({"value": 100, "declared": [1, 10, 100], "suggested": [None] * 3}).declared.middle == 50
    assert strip({"value": 3, "declared": [3, 3, 3], "suggested": [3, 3, 3]}).value == 50


@pytest.mark.parametrize("address", ["mysql://u:hunter2@h/d", "hunter2", "postgresql://u:x@hunter2@127.0.0.1/d", None])
def test_a_wrong_database_address_is_explained_without_its_password(address):
    with pytest.raises(InputError) as refusal:
        ReviewStore(address or f"postgresql://u:hunter2@127.0.0.1:{free_port()}/d")
    assert "hunter2" not in str(refusal.value)


def test_the_first_start_makes_an_account_and_a_kill_loses_no_acknowledged_judgement(store, tmp_path):
    paths, acknowledged = [f"/records/{find_record(store, number).reference}" for number in range(60)], []
    with review_server(tmp_path) as (process, address, printed):
        assert address.startswith("http://127.0.0.1:")
        client = signed_in(address, *re.findall(r": (\S+)", printed))
        with pytest.raises(httpx.TransportError):
            for number in range(100_000):
                assert client.post(paths[number % 60], data={"verdict": "unsure", "note": number}).status_code == 303
                acknowledged.append(str(number))
                if number == 30:
                    threading.Timer(0.02, process.send_signal, [signal.SIGKILL]).start()
    with review_server(tmp_path) as (_, address, printed_again), store.session() as session:
        assert printed_again == "" and signed_in(address, *re.findall(r": (\S+)", printed)).get("/").status_code == 303
        assert set(acknowledged) <= set(session.scalars(select(Judgement.note)))


def test_accounts_on_the_command_line(accounts, tmp_path):
    def user(*arguments, typed=None):
        command = [*RISKSCOPE, "user", *arguments, "--workspace", tmp_path]
        return subprocess.run(command, input=typed, capture_output=True, text=True)

    assert accounts.accepts("ben", user("add", "Ben").stdout.split()[-1])
    again = user("add", "ben")
    assert again.returncode == 2 and "has an account" in again.stderr
    user("password", "ben", "--ask", typed="typed by ben himself\n")
    assert accounts.accepts("ben", "typed by ben himself")
    user("remove", "anna")
    assert user("list").stdout == "ben\n"
    user("role", "ben", "reviewer", "--spec", "waste", "--spec", "loans")
    assert user("list", "--roles").stdout == "ben\treviewer\tloans, waste\n"


def test_the_list_says_who_judged_a_record_and_what_it_truly_is(store, anna):
    judge(store, 0, "confirmed", "carla", true_category="metal")
    judge(store, 0, "confirmed", "ben", true_category="glass")
    page = anna.get("/queue?queue=waste&status=confirmed").text
    assert "Truly <strong>glass</strong>" in page and "ben, <time" in page and "carla" not in page


def test_a_record_whose_score_means_little_says_so(store, anna):
    store.publish("waste", "run-2", queue_of([0], caution="This score means little."))
    assert "Weak lead" in anna.get("/queue?queue=waste").text
    page = anna.get(f"/records/{find_record(store, 0).reference}").text
    assert "This score means little." in page and "its values are unusual" not in page


def test_an_old_database_leaves_wal_mode_and_its_accounts_become_inspectors(tmp_path):
    path = unpacked(tmp_path).workspace / "review.db"
    assert path.read_bytes()[18] == 2  # The header's mark of WAL mode.
    with closing(ReviewStore(f"sqlite:///{path}")) as store:
        assert Accounts(store.engine).users() == [User("anna", "inspector"), User("ben", "inspector")]
        assert len(store.judgements("loans")) == 3
        assert path.read_bytes()[18] == 1 and not list(path.parent.glob("review.db-*"))
