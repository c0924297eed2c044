"""Runs the scenarios that both clients share."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import ROOT

SCENARIOS = ROOT / "clients/scenarios"


def run_scenario(name):
    interpreter = [sys.executable, ROOT / "clients/python/tests/interpreter.py"]
    command = ["node", SCENARIOS / "runner/main.js", SCENARIOS / f"{name}.json", *interpreter]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def scenario_runs(request):
    """Starts the selected scenarios, four at a time, since each mostly waits for a lease."""
    names = [item.callspec.params["name"] for item in request.session.items if item.function is test_scenario]
    pool = ThreadPoolExecutor(4)
    yield {name: pool.submit(run_scenario, name) for name in names}
    pool.shutdown(cancel_futures=True)


@pytest.mark.parametrize("name", sorted(path.stem for path in SCENARIOS.glob("*.json")))
def test_scenario(scenario_runs, name):
    run = scenario_runs[name].result()
    assert run.returncode == 0, run.stderr
