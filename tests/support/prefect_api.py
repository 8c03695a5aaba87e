"""Talking to a Prefect server that a test started."""

import time

import httpx

FINAL = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")


def eventually(find, seconds=400):
    """The first thing that `find` finds."""
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(1)
    return found


class PrefectApi:
    def __init__(self, address, login):
        self.http = httpx.Client(base_url=f"{address}/api", auth=login, trust_env=False, timeout=120)
        token = self.ask("GET", "/csrf-token?client=test")["token"]
        self.http.headers.update({"Prefect-Csrf-Token": token, "Prefect-Csrf-Client": "test"})

    def ask(self, method, path, body=None):
        """Prefect answers 503 while SQLite is busy, and its own clients then try again too."""

        def answered():
            response = self.http.request(method, path, json=body)
            return response.status_code != 503 and response

        return eventually(answered).raise_for_status().json()

    def post(self, path, **body):
        return self.ask("POST", path, body)

    def deployments(self):
        return {deployment["name"]: deployment for deployment in self.post("/deployments/filter")}

    def runs(self, deployment):
        return self.post("/flow_runs/filter", deployments={"name": {"any_": [deployment]}})

    def start(self, deployment):
        return self.post(f"/deployments/{self.deployments()[deployment]['id']}/create_flow_run")["id"]

    def final_state(self, run_id):
        def ended():
            state = self.ask("GET", f"/flow_runs/{run_id}")["state"]
            return state["type"] in FINAL and state

        return eventually(ended)
