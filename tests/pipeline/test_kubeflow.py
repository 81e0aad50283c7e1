import json
import shutil
import socket
import sys
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from typer.testing import CliRunner

from components.errors import UserError
from pipeline.cli import app
from pipeline.cluster.rayjobs import job_state
from pipeline.kubeflow import steps
from pipeline.params import load_params
from tests.kuberay_support import serving
from tests.workspaces import run

CHECKOUT = Path(__file__).parents[2]
REMOTE = {"url": "s3://bucket/night", "sse": "AES256"}


def set_remote(**settings):
    lines = ["[core]", "remote = storage", "['remote \"storage\"']", *(f"{k} = {v}" for k, v in settings.items())]
    Path(".dvc/config").write_text("\n".join(lines))


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("KF_PIPELINES_TOKEN", raising=False)
    shutil.copy(CHECKOUT / "params.yaml", tmp_path)
    Path(".dvc").mkdir()
    set_remote(**REMOTE)


def kubeflow(*arguments):
    result = CliRunner().invoke(app, ["kubeflow", *arguments], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def compiled(*arguments):
    kubeflow("--output", "pipeline.yaml", *arguments)
    pipeline, platform = YAML(typ="safe").load_all(Path("pipeline.yaml"))
    return pipeline, platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]


def test_it_compiles_with_a_step_for_each_model_and_no_cache():
    pipeline, _ = compiled("--image", "night:2")
    tasks = pipeline["root"]["dag"]["tasks"]
    assert {name: set(task.get("dependentTasks", [])) for name, task in tasks.items()} == {
        "prepare": set(),
        "train": {"prepare"},
        "train-2": {"prepare"},
        "register": {"prepare", "train", "train-2"},
        "promote": {"prepare", "register"},
    }
    models = [tasks[name]["inputs"]["parameters"]["model"]["runtimeValue"]["constant"] for name in ("train", "train-2")]
    assert models == ["dark-yolo", "goi-yolo"]
    for name in tasks:
        assert not tasks[name]["cachingOptions"].get("enableCache")
        retries = tasks[name]["retryPolicy"]
        assert (retries["maxRetryCount"], retries["backoffMaxDuration"]) == (2, f"{30 * 86400}s")
        container = pipeline["deploymentSpec"]["executors"][f"exec-{name}"]["container"]
        assert container["image"] == "night:2"
        assert "pip install" not in "".join(container["command"])


def test_every_pod_is_a_client_that_is_not_root_and_gets_secrets_by_reference():
    _, pods = compiled()
    assert len(pods) == 5
    for pod in pods.values():
        assert pod["podMetadata"]["labels"] == {"lowlight/client": "true"}
        assert pod["securityContext"]["runAsNonRoot"]
        secrets = {each["secretName"]: each.get("optional", False) for each in pod["secretAsEnv"]}
        assert secrets == {"mlflow-login": False, "s3-credentials": True}


def test_the_inputs_hold_the_workspaces_values_and_nothing_else():
    Path(".dvc/config.local").write_text("['remote \"storage\"']\naccess_key_id = hidden\nsecret_access_key = hidden")
    Path("params.yaml").write_text(Path("params.yaml").read_text() + "# password: hidden\n")
    changes = ["registry.name=人 $(HOME) {{workflow.name}}", "train.learning_rate=1e-5", r"split.group_by=(.+)\$_\d$"]
    changes += ["variants={wide: {base: goi-yolo, groups: 8}}", "cluster.address=http://127.0.0.1:8265"]
    pipeline, _ = compiled(*(word for change in changes for word in ("--set", change)))
    inputs = {name: each["defaultValue"] for name, each in pipeline["root"]["inputDefinitions"]["parameters"].items()}
    assert inputs["remote"] == REMOTE
    assert "hidden" not in Path("pipeline.yaml").read_text()
    assert "$" not in inputs["params"] and "{{" not in inputs["params"]

    Path("sent.yaml").write_text(inputs["params"], encoding="utf-8")
    sent, ours = load_params(Path("sent.yaml"), []), load_params(Path("params.yaml"), changes)
    assert sent == replace(ours, cluster=replace(ours.cluster, address="rayjob://lowlight/train"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("data.source=scenes", "data.source is scenes, which Kubeflow's pods cannot reach"),
        ("data.source=http://localhost:8000/night.zip", "cannot reach"),
        ("data.source=https://me:hidden@example.org/night.zip", "data.source holds a login"),
        ("data.source=https://example.org/night.zip?signature=hidden", "or a query"),
        ("train.init=yolov8n.pt", "train.init is yolov8n.pt"),
        ("cluster.storage=file:///mnt/runs", "cluster.storage is file:///mnt/runs"),
        ("cluster.address=rayjob://lowlight", "rayjob://NAMESPACE/TEMPLATE"),
        ({"url": "/mnt/dvc"}, "The DVC remote is /mnt/dvc"),
        ({"url": "s3://key:hidden@bucket"}, "holds a login"),
        (REMOTE | {"secret_access_key": "hidden"}, "holds secret_access_key"),
        (REMOTE | {"version_aware": "true"}, "has version_aware"),
        (REMOTE | {"endpointurl": "http://127.0.0.1:8333"}, "endpointurl is http://127.0.0.1:8333"),
    ],
)
def test_what_pods_cannot_reach_or_should_not_show_is_refused(change, cause):
    if isinstance(change, dict):
        set_remote(**change)
    with pytest.raises(UserError, match=cause) as refusal:
        kubeflow("--output", "pipeline.yaml", *(["--set", change] if isinstance(change, str) else []))
    assert "hidden" not in str(refusal.value)
    assert not Path("pipeline.yaml").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "--output FILE"),
        (["--host", "kubeflow"], "http://"),
        (["--output", "pipeline.zip"], "ends in .yaml"),
        (["--output", "params.yaml"], "workspace's own file"),
    ],
)
def test_a_mistaken_option_is_named(arguments, cause):
    with pytest.raises(UserError, match=cause):
        kubeflow(*arguments)


def test_a_copy_without_the_extra_is_told_how_to_get_it(tmp_path):
    program = "import sys; sys.modules['kfp'] = sys.modules['kubernetes'] = None; import pipeline.cli as c; c.main()"
    [line] = run(tmp_path, sys.executable, "-c", program, "kubeflow", "-o", "out.yaml", status=2).splitlines()
    assert line.startswith("Error: Kubeflow needs the kubeflow extra") and ".[kubeflow]" in line


def test_a_command_that_fails_ends_its_step_with_its_status(tmp_path, capfd):
    with pytest.raises(SystemExit) as ending:
        steps.run(steps.Workspace(tmp_path), "lowlight", "train", "$(touch ran)")
    assert ending.value.code == 2
    assert "no model named '$(touch ran)'" in capfd.readouterr().err
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [("models: [yolov8s]", "compiled for yolov8n"), ("{models: [yolov8n], data: {source: scenes}}", "cannot reach")],
)
def test_inputs_that_were_edited_in_kubeflow_are_checked_by_the_first_step(text, cause, tmp_path):
    program = f"from pipeline.kubeflow import steps; steps.prepare({text!r}, {REMOTE}, ['yolov8n'])"
    [line] = run(tmp_path, sys.executable, "-c", program, status=2).splitlines()
    assert line.startswith("Error: ") and cause in line


class KubeflowApi(BaseHTTPRequestHandler):
    """The requests of the v2beta1 API that starting a run takes."""

    def reply(self, body):
        allowed = self.headers["Authorization"] == "Bearer right"
        self.send_response(200 if allowed else 401)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body if allowed else {"code": 16, "message": "Unknown user"}).encode())

    def do_GET(self):
        self.reply({"multi_user": True} if "healthz" in self.path else {})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.created[self.path.removeprefix("/apis/v2beta1/")] = body
        self.reply({"experiment_id": "e1", "run_id": "r1"})

    def log_message(self, *_):
        pass


def test_a_run_is_started_in_the_templates_namespace_under_the_pipelines_account(monkeypatch):
    with serving(HTTPServer(("127.0.0.1", 0), KubeflowApi)) as server:
        server.created, host = {}, f"http://127.0.0.1:{server.server_port}"
        with pytest.raises(UserError, match=r"Unknown user\. Set KF_PIPELINES_TOKEN"):
            kubeflow("--host", host)
        monkeypatch.setenv("KF_PIPELINES_TOKEN", "right")
        printed = kubeflow("--host", host, "--experiment", "dusk", "--set", "cluster.address=rayjob://night/big")

    experiment, started = server.created["experiments"], server.created["runs"]
    assert (experiment["display_name"], experiment["namespace"]) == ("dusk", "night")
    assert (started["experiment_id"], started["service_account"]) == ("e1", "lowlight-pipeline")
    inputs = started["runtime_config"]["parameters"]
    assert (inputs["remote"], json.loads(inputs["params"])["cluster"]["address"]) == (REMOTE, "rayjob://night/big")
    assert "kubernetes" in started["pipeline_spec"]["platform_spec"]["platforms"]
    assert f"{host}/#/runs/details/r1" in printed


def test_a_backend_that_does_not_answer_is_named():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(UserError, match="Kubeflow does not answer"):
            kubeflow("--host", f"http://127.0.0.1:{deaf.getsockname()[1]}")


UNSCHEDULED = {"conditions": [{"type": "HeadPodReady", "status": "False", "message": "0/3 nodes are available"}]}
CRASH = "Job failed with exit code 1, last available logs (truncated to 20,000 chars):\nTraceback"


@pytest.mark.parametrize(
    ("deployment", "outcome", "details", "phase", "message"),
    [
        ("Initializing", "", {"rayClusterStatus": UNSCHEDULED}, "running", "Ray cluster: 0/3 nodes are available"),
        ("Suspended", "", {}, "running", "suspended"),
        ("Running", "", {}, "running", "waiting for its submitter pod"),
        ("Running", "RUNNING", {"message": "Job is currently running."}, "running", ""),
        ("Running", "RUNNING", {"jobStatusCheckFailureStartTime": "2027-01-01T00:00:00Z"}, "running", "not answer"),
        ("Running", "FAILED", {"message": CRASH}, "running", ""),  # the operator has yet to decide on a retry
        ("Retrying", "FAILED", {"message": CRASH}, "running", "new Ray cluster: Job failed with exit code 1"),
        ("Failed", "FAILED", {"message": CRASH}, "failed", "Job failed with exit code 1"),
        ("ValidationFailed", "", {"message": "name is too long"}, "failed", "name is too long"),
        ("Complete", "STOPPED", {}, "stopped", ""),
        ("Complete", "SUCCEEDED", {"message": "Job finished successfully."}, "succeeded", ""),
    ],
)
def test_kuberays_status_is_read(deployment, outcome, details, phase, message):
    state = job_state({"metadata": {}, "status": {"jobDeploymentStatus": deployment, "jobStatus": outcome} | details})
    assert state.phase == phase
    assert state.message.endswith(message) and bool(state.message) == bool(message)
