"""`dvc repro`, with the real DVC, Ray and MLflow."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
from mlflow import MlflowClient

from tests.local_containers import wait_for
from tests.workspaces import TINY, environment, has_ended, new_workspace, processes_under, run, set_params

pytestmark = pytest.mark.cluster
MODELS = ("dark-yolo", "goi-yolo")


def client_of(folder):
    return MlflowClient(f"sqlite:///{folder / 'mlflow.db'}")


def stages_run(output):
    return set(re.findall(r"Running stage '(.+)':", output)) - {"fingerprint"}


def epochs_done(folder):
    files = folder.glob(".lowlight/runs/*/progress.json")
    return max((len(json.loads(path.read_text())["history"]) for path in files), default=0)


def test_both_models_end_trained_scored_tracked_and_registered(finished_workspace):
    client, run_ids = client_of(finished_workspace), set()
    for model in MODELS:
        folder = finished_workspace / "outputs" / model
        metrics, run_id = (json.loads((folder / name).read_text()) for name in ("metrics.json", "run.json"))
        tracked = client.get_run(run_id := run_id["run_id"])
        assert tracked.info.status == "FINISHED" and tracked.data.params["model"] == model
        assert tracked.data.metrics["test/map50"] == pytest.approx(metrics["test"]["map50"])
        assert [point.step for point in client.get_metric_history(run_id, "train/loss_box")] == [1, 2]
        assert {"model.safetensors", "history.png"} <= {file.path for file in client.list_artifacts(run_id)}
        assert {"lowlight.data_hash", "mlflow.source.git.commit"} <= set(tracked.data.tags)
        run_ids.add(run_id)
    assert {version.run_id for version in client.search_model_versions()} == run_ids


def test_a_second_repro_runs_nothing_and_a_change_only_what_it_touches(finished_workspace, tmp_path):
    assert stages_run(run(finished_workspace, "dvc", "repro")) == set()
    copy = shutil.copytree(finished_workspace, tmp_path / "copy")

    # Copied images have new time stamps, so they are read again. They give the same shards.
    assert stages_run(run(copy, "dvc", "repro", "split")) == {"download"}

    def stale_after(changes):
        set_params(copy, changes)
        run(copy, "dvc", "repro", "fingerprint")
        return set(json.loads(run(copy, "dvc", "status", "--json", "dvc.yaml"))) - {"fingerprint"}

    assert stale_after({"train.workers": 2, "variants": {"unused": {"pooling": "aspp"}}}) == set()
    set_params(copy, {"augment.evaluate.gamma": [3.0]})
    assert stages_run(run(copy, "dvc", "repro", "augment")) == {"augment"}
    assert stale_after({}) == {f"evaluate@{model}" for model in MODELS}
    label = next((copy / "scenes").rglob("*.*.txt"))
    label.write_text(label.read_text().replace(" 0 0\n", " 0 1\n", 1))
    assert "download" in stale_after({})


def test_bad_input_leaves_earlier_results_whole(finished_workspace, tmp_path):
    copy = shutil.copytree(finished_workspace, tmp_path / "copy")
    (copy / "broken.zip").write_bytes(b"PK\x03\x04 cut short")

    def results():
        return {path: path.read_bytes() for top in ("data", "outputs") for path in (copy / top).rglob("*.*")}

    before = results()
    set_params(copy, {"data.source": "broken.zip"})
    output = run(copy, "dvc", "repro", status=255)
    assert "broken.zip" in output and "Traceback" not in output
    assert results() == before


def test_killing_a_worker_and_then_everything_changes_no_bit(tmp_path):
    settings = TINY | {"models": ["goi-yolo"], "train.epochs": 20, "train.validate_every": 10}
    folder = new_workspace(tmp_path / "work", settings)
    one_thread = {"OMP_NUM_THREADS": "1"}
    command, variables = ["dvc", "repro", "train@goi-yolo"], environment(**one_thread)
    with subprocess.Popen(command, cwd=folder, env=variables, start_new_session=True) as repro:
        try:
            wait_for(lambda: epochs_done(folder) >= 2, repro)
            [worker] = processes_under(repro.pid, "RayTrainWorker")
            worker.kill()
            survived = epochs_done(folder) + 2
            wait_for(lambda: epochs_done(folder) >= survived, repro)
        finally:
            children = processes_under(repro.pid)
            os.killpg(repro.pid, signal.SIGKILL)
    wait_for(lambda: all(map(has_ended, children)))  # Ray's processes end with their driver

    assert "resuming after epoch" in run(folder, *command, **one_thread)
    weights, client = folder / "outputs/goi-yolo/model.safetensors", client_of(folder)
    [tracked] = client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])
    assert tracked.info.status == "FINISHED"
    assert sorted(point.step for point in client.get_metric_history(tracked.info.run_id, "train/loss_box")) == [
        *range(1, 21)
    ]
    disturbed = weights.read_bytes()
    run(folder, "lowlight", "train", "--fresh", "--in-process", **one_thread)
    assert weights.read_bytes() == disturbed

    changed = run(folder, "lowlight", "train", "--in-process", "--set", "train.epochs=1")
    assert "from scratch" in changed and weights.read_bytes() != disturbed


def test_two_workers_train_dark_face_on_loopback_alone_and_stop_on_ctrl_c(real_data, missing, tmp_path):
    if not shutil.which("strace"):
        missing("strace is not installed")
    settings = {"data.source": str(real_data / "darkface-sample"), "models": ["yolov8n"], "train.workers": 2}
    folder = new_workspace(tmp_path / "work", TINY | settings | {"train.epochs": 300}, images=1)
    run(folder, "dvc", "repro", "augment")
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,bind", "-o", tmp_path / "trace"]
    with subprocess.Popen([*trace, sys.executable, "-m", "pipeline", "train"], cwd=folder, env=environment()) as traced:
        try:
            wait_for(lambda: epochs_done(folder) >= 2, traced)
        finally:
            psutil.Process(traced.pid).children()[0].send_signal(signal.SIGINT)
    assert traced.returncode == 130
    addresses = set(re.findall(r'inet_(?:addr|pton)\((?:AF_INET6, )?"([^"]+)"', (tmp_path / "trace").read_text()))
    assert "127.0.0.1" in addresses and addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    client = client_of(folder)
    [tracked] = client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])
    assert (tracked.info.status, tracked.data.params["workers"]) == ("KILLED", "2")
