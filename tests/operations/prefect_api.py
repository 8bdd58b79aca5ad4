"""What tests ask of a Prefect server."""

import time

import httpx


class PrefectApi:
    def __init__(self, url, auth=None):
        self.url = url
        self._client = httpx.Client(base_url=f"{url}/api", auth=auth, timeout=120, trust_env=False)

    def post(self, path, **body):
        return self._request("POST", path, body)

    def get(self, path):
        return self._request("GET", path, None)

    def delete(self, path):
        return self._request("DELETE", path, None)

    def _request(self, method, path, body):
        for _ in range(100):
            response = self._client.request(method, path, json=body)
            if response.status_code != 503:  # SQLite is busy. Prefect's own client tries again too.
                break
            time.sleep(0.2)
        assert response.is_success, f"{response.status_code} {response.text}"
        return response.json() if response.content else None

    def runs_into(self, output):
        runs = self.post("/flow_runs/filter", sort="EXPECTED_START_TIME_ASC")
        return [run for run in runs if run["parameters"]["settings"]["output"] == str(output)]

    def state(self, run):
        return self.get(f"/flow_runs/{run['id']}")["state"]

    def final_state(self, run):
        state = self.state(run)
        return state if state["type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED") else None

    def tasks(self, run):
        tasks = self.post("/task_runs/filter", flow_runs={"id": {"any_": [run["id"]]}})
        return {task["name"]: task for task in tasks}

    def artifacts(self, run):
        return self.post("/artifacts/filter", artifacts={"flow_run_id": {"any_": [run["id"]]}})

    def logs(self, run):
        return self.post("/logs/filter", logs={"flow_run_id": {"any_": [run["id"]]}})

    def start_run(self, deployment, **parameters):
        return self.post(f"/deployments/{deployment['id']}/create_flow_run", parameters=parameters)

    def cancel(self, run):
        """As the UI's button does."""
        self.post(f"/flow_runs/{run['id']}/set_state", state={"type": "CANCELLING"})
