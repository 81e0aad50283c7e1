"""Headless Chromium and MLflow's own server, both kept on loopback."""

import json
import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from urllib.parse import quote, urlsplit

import requests
from playwright.sync_api import sync_playwright

from tests.workspaces import environment

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
PATIENCE_S = 300


@contextmanager
def chromium(program):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS, timeout=1000 * PATIENCE_S)
        yield browser
        browser.close()


def new_page(browser, **options):
    """A page, and a list that gathers what it asked of other hosts. None of that is sent."""
    page, refused = browser.new_page(**{"viewport": {"width": 1280, "height": 900}} | options), []
    page.set_default_timeout(1000 * PATIENCE_S)

    def refuse(route):
        refused.append(route.request.url)
        route.abort()

    page.context.route(lambda url: urlsplit(url).hostname not in (None, "127.0.0.1"), refuse)
    return page, refused


@contextmanager
def mlflow_server(workspace, log):
    """The address of `lowlight ui`."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with log.open("w") as output:
        server = subprocess.Popen(
            ["lowlight", "ui", "--port", str(port)],
            cwd=workspace.root,
            env=environment(),
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        address, deadline = f"http://127.0.0.1:{port}", time.monotonic() + PATIENCE_S
        while True:
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            with suppress(requests.ConnectionError):
                requests.get(f"{address}/health", timeout=PATIENCE_S).raise_for_status()
                break
            time.sleep(0.5)
        yield address
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGTERM)
        server.wait()


def trained_runs(address, workspace):
    """Each trained model's run, as the server describes it."""
    ids = [json.loads(path.read_bytes())["run_id"] for path in sorted(workspace.outputs.glob("*/run.json"))]
    return [
        requests.get(f"{address}/api/2.0/mlflow/runs/get", {"run_id": id}, timeout=PATIENCE_S).json()["run"]
        for id in ids
    ]


def comparison_address(address, runs):
    ids, experiments = [run["info"]["run_id"] for run in runs], [runs[0]["info"]["experiment_id"]]
    return f"{address}/#/compare-runs?runs={quote(json.dumps(ids))}&experiments={quote(json.dumps(experiments))}"
