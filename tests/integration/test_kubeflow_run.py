"""RayJobs against a real API server, and the compiled pipeline under kfp's local runner against the test cluster."""

import json
import socket
from pathlib import Path

import pytest
from kfp import components, dsl, local
from mlflow import MlflowClient
from ruamel.yaml import YAML

from components.data.demo import generate_demo
from components.errors import UserError
from pipeline.cluster.rayjobs import RayJobs
from pipeline.kubeflow import definition
from tests.kuberay_support import RAYJOBS, stand_in_operator
from tests.workspaces import TINY, environment, run, set_params

pytestmark = [pytest.mark.cluster, pytest.mark.filterwarnings("ignore:You may be attemping:RuntimeWarning")]

PACK = "s3://dvc/packs/1.zip"


@pytest.fixture
def operator(kubernetes, tmp_path_factory, monkeypatch):
    """The product has only the rights of the pipeline's account."""
    monkeypatch.setenv("KUBECONFIG", str(kubernetes.kubeconfig_of(definition.SERVICE_ACCOUNT)))
    with stand_in_operator(kubernetes, tmp_path_factory.mktemp("kubelet")) as operator:
        yield operator


def rayjobs(address="rayjob://lowlight/train", pack=PACK):
    return RayJobs(address, lambda folder: pack)


def test_a_job_is_one_copy_of_its_template(operator, tmp_path):
    jobs, template = rayjobs(), operator.objects.get_namespaced_custom_object(*RAYJOBS, "train")
    assert jobs.state("copy") is None
    jobs.submit("copy", "python -m pipeline train goi-yolo", tmp_path, {"A": "on"})
    jobs.submit("copy", "true", tmp_path, {})

    [job] = operator.jobs()
    runtime = YAML(typ="safe").load(job["spec"].pop("runtimeEnvYAML"))
    assert runtime == {"working_dir": PACK, "env_vars": {"A": "on"}}
    changes = {"jobId": "copy", "suspend": False, "entrypoint": "python -m pipeline train goi-yolo"}
    assert job["spec"] == template["spec"] | changes

    assert (jobs.state("copy"), jobs.logs("copy")) == (("running", "waiting for the KubeRay operator"), "")
    output = operator.add_submitter(job)
    assert jobs.logs("copy") == ""
    output.write_text('{"人": true}\n', encoding="utf-8")
    assert jobs.logs("copy") == '{"人": true}\n'
    operator.set_status(job, jobDeploymentStatus="Failed", jobStatus="RUNNING", reason="DeadlineExceeded")
    assert jobs.state("copy") == ("failed", "DeadlineExceeded")


def test_a_templates_own_runtime_environment_is_kept(operator, tmp_path):
    template = operator.objects.get_namespaced_custom_object(*RAYJOBS, "train")
    runtime = "working_dir: s3://old/1.zip\nenv_vars: {NCCL_DEBUG: INFO}\nconfig: {setup_timeout_seconds: 9}"
    template["metadata"] = {"name": "own", "labels": {"queue": "night"}}
    template["spec"] |= {"runtimeEnvYAML": runtime, "suspend": False}  # so that it is cleared away with the copy
    operator.objects.create_namespaced_custom_object(*RAYJOBS, template)
    rayjobs("rayjob://lowlight/own").submit("copy", "true", tmp_path, {"A": "1"})

    job = operator.objects.get_namespaced_custom_object(*RAYJOBS, "copy")
    assert job["metadata"]["labels"] == {"queue": "night"}
    assert YAML(typ="safe").load(job["spec"]["runtimeEnvYAML"]) == {
        "working_dir": PACK,
        "env_vars": {"NCCL_DEBUG": "INFO", "A": "1"},
        "config": {"setup_timeout_seconds": 9},
    }


def test_refusals_and_a_lost_connection_are_told_apart(operator, kubernetes, tmp_path, monkeypatch):
    with pytest.raises(UserError, match="no RayJob trian"):
        rayjobs("rayjob://lowlight/trian").submit("copy", "true", tmp_path, {})
    with pytest.raises(UserError, match=r'cannot get resource "rayjobs".*namespace "default"'):
        rayjobs("rayjob://default/train").state("copy")
    with pytest.raises(UserError, match="through a shell"):
        rayjobs(pack="s3://dvc/$HOME/1.zip").submit("copy", "true", tmp_path, {})
    assert not operator.jobs()

    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    with pytest.raises(UserError, match="needs a kubeconfig"):
        rayjobs()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"https://127.0.0.1:{deaf.getsockname()[1]}"
        (tmp_path / "config").write_text(kubernetes.kubeconfig.read_text().replace(kubernetes.address, address))
        with pytest.raises(ConnectionError, match="does not answer"):
            rayjobs().state("copy")


def variables_named_in(compiled):
    _, platform = YAML(typ="safe").load_all(compiled)
    pod = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"]["exec-train"]
    return {key["envVar"] for source in pod["secretAsEnv"] + pod["configMapAsEnv"] for key in source["keyToEnv"]}


def test_the_pipeline_ends_with_a_champion_and_a_refusal_is_a_verdict(
    operator, ray_cluster, s3_server, tracking_server, tmp_path, monkeypatch, capsys
):
    generate_demo(tmp_path / "scenes", 0, count=20)
    for path in (tmp_path / "scenes").rglob("*.*"):
        s3_server.client.upload_file(str(path), "data", f"kubeflow/{path.relative_to(tmp_path / 'scenes')}")
    workspace, name = tmp_path / "workspace", "night $(id) {{x}}"
    run(tmp_path, "lowlight", "init", workspace)
    run(workspace, "dvc", "remote", "add", "--default", "storage", "s3://dvc/kubeflow")
    changes = {"data.source": "s3://data/kubeflow", "models": ["yolov8n"], "registry.name": name, "train.epochs": 1}
    set_params(workspace, TINY | changes | {"augment.evaluate.gamma": [2.0], "augment.evaluate.contrast": [0.4]})
    run(workspace, "lowlight", "kubeflow", "--output", "pipeline.yaml")

    # The steps get what their pods would, so no token of Ray's.
    settings = s3_server.environment | tracking_server.environment
    for variable in variables_named_in(workspace / "pipeline.yaml"):
        monkeypatch.setenv(variable, settings[variable])
    monkeypatch.setenv("PATH", environment()["PATH"])
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(local.config.LocalExecutionConfig, "instance", None)  # undoes `init` afterwards
    local.init(local.SubprocessRunner(use_venv=False), pipeline_root=str(tmp_path / "artifacts"))
    with operator.running_jobs(ray_cluster):
        finished = components.load_component_from_file(str(workspace / "pipeline.yaml"))()

    assert finished.output == "passed"
    [job] = operator.jobs()
    assert job["spec"]["entrypoint"] == "python -m pipeline train yolov8n"
    printed = capsys.readouterr().out
    assert "yolov8n: fast recipe, 1 epochs" in printed
    assert f"Reattached to job {job['metadata']['name']}" in printed
    for secret in ("AWS_SECRET_ACCESS_KEY", "MLFLOW_TRACKING_PASSWORD"):
        assert settings[secret] not in printed + json.dumps(job) + (workspace / "pipeline.yaml").read_text()
    [report] = (tmp_path / "artifacts").rglob("report")
    assert "yolov8n" in report.read_text(encoding="utf-8")
    client = MlflowClient(settings["MLFLOW_TRACKING_URI"], settings["MLFLOW_TRACKING_URI"])
    champion = client.get_model_version_by_alias(name, "champion")
    assert champion.tags["model"] == "yolov8n"
    assert client.get_run(champion.run_id).info.status == "FINISHED"

    logged = champion.source.removeprefix("models:/")
    twin = client.create_model_version(name, champion.source, champion.run_id, model_id=logged)
    client.set_registered_model_alias(name, "challenger", twin.version)
    gate = dsl.component(definition.promote, base_image="lowlight", install_kfp_package=False)
    judged = gate(pack=json.loads(job["spec"]["runtimeEnvYAML"])["working_dir"])
    assert judged.outputs["Output"] == "refused"
    assert "    Refused. Version 1 is still the champion." in Path(judged.outputs["reasons"].path).read_text()
    assert client.get_model_version(name, twin.version).tags["decision"] == "refused against v1"
