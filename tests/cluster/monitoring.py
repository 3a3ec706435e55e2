"""Checks monitoring/: its generated dashboards, its Compose file, and its queries against a running Prometheus.

usage: monitoring.py files | panels ADDRESS RUN_DIRECTORY START_TIME
"""

import json
import os
import subprocess
import sys
import time
import urllib.parse
import urllib.request
from pathlib import Path

ROOT = Path(__file__).parents[2]
sys.path.append(str(ROOT / "monitoring"))
import dashboards  # noqa: E402


def check_files():
    for name, text in dashboards.build_dashboards().items():
        assert (dashboards.DASHBOARD_DIRECTORY / name).read_text() == text, (
            f"{name} is stale: run monitoring/dashboards.py"
        )
    assert (
        dashboards.DATA_SOURCE.uid in (ROOT / "monitoring/grafana/provisioning/datasources/prometheus.yml").read_text()
    )

    command = ["docker-compose", "-f", ROOT / "monitoring/compose.yml", "config", "--format", "json"]
    environment = {name: value for name, value in os.environ.items() if name != "GRAFANA_PASSWORD"}
    assert "set the password" in subprocess.run(command, env=environment, capture_output=True, text=True).stderr
    services = json.loads(subprocess.check_output(command, env=environment | {"GRAFANA_PASSWORD": "x"}))["services"]
    assert "--web.listen-address=127.0.0.1:9090" in services["prometheus"]["command"]
    assert services["grafana"]["environment"]["GF_SERVER_HTTP_ADDR"] == "127.0.0.1"
    for service in services.values():
        assert "ports" not in service
        for mount in service["volumes"]:
            assert mount["type"] == "volume" or mount["target"].endswith("targets") or Path(mount["source"]).exists()


def check_panels(address, run_directory, start_time):
    """Asserts that each panel's query returns data for run_directory, with Grafana's variables substituted."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def get_json(path, **parameters):
        with opener.open(f"http://{address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}") as response:
            return json.load(response)["data"]

    def query_series(expression):
        query = expression.replace('"$run"', json.dumps(run_directory)).replace("$__rate_interval", "3s")
        return get_json("query_range", query=query, start=start_time, end=time.time(), step=0.2)["result"]

    def query_values(expression):
        return [float(value) for series in query_series(expression) for _, value in series["values"]]

    assert run_directory in get_json("label/run/values")
    query_count = 0
    for file in dashboards.DASHBOARD_DIRECTORY.glob("*.json"):
        for panel in json.loads(file.read_text())["panels"]:
            for target in panel["targets"]:
                assert query_values(target["expr"]), f"{file.name}: '{panel['title']}' has no data"
                query_count += 1
    print(query_count, "queries returned data")

    rules = [rule for group in get_json("rules")["groups"] for rule in group["rules"]]
    assert len(rules) == 6 and all(rule["health"] == "ok" and rule.get("state") != "firing" for rule in rules), rules
    assert query_values("sed:own_seconds_per_clip")
    log = [json.loads(line) for line in (Path(run_directory) / "stage1/log.jsonl").read_text().splitlines()]
    scraped_losses = query_values('sed_epoch_loss{run="$run", model="stage1", term="loss"}')
    assert abs(scraped_losses[-1] - log[-1]["loss"]) < 1e-9
    assert {series["metric"]["rank"] for series in query_series('sed_clips_total{run="$run"}')} == {"0", "1"}
    assert set(query_values('sed_job_state{run="$run"}')) == {0, 1, 2}


if __name__ == "__main__":
    {"files": check_files, "panels": check_panels}[sys.argv[1]](*sys.argv[2:])
