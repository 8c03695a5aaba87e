import re

from fastapi.testclient import TestClient

from flows.review.roles import User
from tests.support.review import PASSWORD, find_record

EVERYONE = ["ines", "rita", "rob", "ada", "other-inspector", "other-reviewer", "other-administrator"]
FOR_ANY_ACCOUNT = {"/", "/sign-in", "/sign-out", "/password", "/health"}


def entitled(method, route):
    if route in ("/accounts", "/queues"):
        return {"ada", "other-administrator"} | ({"ines", "other-inspector"} if route == "/queues" else set())
    if not route.startswith("/models"):
        return {"ines", "ada"}
    changes = {"/models/{slug}": {"ada"}, "/models/{slug}/runs/{run_id}": {"rita", "rob"}}
    return changes[route] if method == "post" and route in changes else {"rita", "rob", "ada"}


def test_every_page_and_download_checks_the_role_and_the_spec(site, be, run):
    """The routes come from the app itself, so a new one cannot be forgotten."""
    record = find_record(site.state.store, 0, "loans").reference
    names = {"slug": "loans", "run_id": run.rpartition("/")[2], "key": "0", "reference": record}
    routes = [(method, route) for route, methods in site.openapi()["paths"].items() for method in methods]
    clients, stranger = {name: be(name) for name in EVERYONE}, TestClient(site, base_url="http://127.0.0.1:8000")
    assert len(routes) > 20
    for method, route in routes:
        if route not in FOR_ANY_ACCOUNT:
            path = route.format(**names) + "?queue=loans"
            statuses = {name: client.request(method, path).status_code for name, client in clients.items()}
            let_in = {name for name, status in statuses.items() if status != 403}
            # An empty form asks for an account without limits, which a limited administrator may not make.
            expected = {"ada"} if (method, route) == ("post", "/accounts") else entitled(method, route)
            assert let_in == expected, (method, route)
            assert stranger.request(method, path).url.path == "/sign-in"
    for name, client in clients.items():
        assert ("loans" in client.get("/").text) != name.startswith("other")


def test_an_administrator_manages_accounts_and_a_new_role_holds_at_once(site, be):
    ada, rob = be("ada"), be("rob")
    new = {"name": "Nia", "password": PASSWORD, "role": "reviewer", "specs": "loans\r\nwaste "}
    assert ada.post("/accounts", data=new).is_success and "has an account" in ada.post("/accounts", data=new).text
    assert User("nia", "reviewer", ("loans", "waste")) in site.state.accounts.users()
    ada.post("/accounts", data={"action": "role", "name": "rob", "role": "inspector"})
    assert rob.get("/models/loans").status_code == 403
    assert ada.post("/accounts", data={"action": "remove", "name": "ada"}).status_code == 422


def test_a_limited_administrator_cannot_reach_beyond_the_limit(be):
    limited = be("other-administrator")
    assert re.findall(r"<summary>Change ([\w-]+)", limited.get("/accounts").text) == EVERYONE[4:6]
    for form in (
        {"action": "password", "name": "rita", "password": PASSWORD},
        {"action": "role", "name": "rita", "role": "inspector", "specs": "waste"},
        {"action": "role", "name": "other-reviewer", "role": "reviewer", "specs": "waste\nloans"},
    ):
        assert limited.post("/accounts", data=form).status_code == 403
