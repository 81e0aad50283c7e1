"""Jobs on a real Ray cluster of two nodes, with SeaweedFS and an MLflow server."""

import json
import os
import re
import shlex
import shutil
import signal
from pathlib import Path

import pytest

from tests.cluster_work import ClusterWork
from tests.local_containers import wait_for
from tests.manifests import named, rendered
from tests.workspaces import commit_all, run, signal_all

pytestmark = pytest.mark.cluster
WORKER = "ray::RayTrainWorker"
SUBMIT = ["ray", "job", "submit", "--working-dir", ".", "--"]
EPOCHS = 20
LONG = {"models": ["goi-yolo"], "train.workers": 2, "train.epochs": EPOCHS, "train.validate_every": 10}


@pytest.fixture
def work_with(finished_workspace, ray_cluster, s3_server, tmp_path):
    def work_with(changes):
        return ClusterWork(shutil.copytree(finished_workspace, tmp_path / "work"), ray_cluster, s3_server, changes)

    return work_with


def entrypoint_of(name):
    return shlex.split(named(rendered("cpu-small"), "RayJob", name)["spec"]["entrypoint"])


def test_a_fresh_clone_submits_a_job_that_ends_with_a_champion(work_with, ray_cluster, tmp_path):
    work = work_with({})
    commit_all(work.folder)
    for cache in ray_cluster.folder.glob("cache-*/lowlight"):
        shutil.rmtree(cache)
    assert "Run `dvc push`" in work.run(*SUBMIT, "python", "-m", "pipeline", "train", status=1)
    work.run("dvc", "push")
    run(tmp_path, "git", "clone", work.folder, "clone")
    work.folder = tmp_path / "clone"
    work.run("dvc", "pull")
    secrets = [work.variables[name] for name in ("AWS_SECRET_ACCESS_KEY", "MLFLOW_TRACKING_PASSWORD", "RAY_AUTH_TOKEN")]
    (work.folder / ".env").write_text("\n".join(secrets))
    work.run("dvc", "remote", "modify", "--local", "storage", "secret_access_key", secrets[0])

    undeclared = ["--runtime-env-json", json.dumps({"env_vars": {"LOWLIGHT_NODES": ""}})]  # the live nodes count
    output = work.run(*SUBMIT[:-1], *undeclared, "--", *entrypoint_of("train"))
    champion = work.mlflow("registered-models/alias", name=work.prefix, alias="champion")["model_version"]
    files = {file["path"] for file in work.mlflow("artifacts/list", run_id=champion["run_id"])["files"]}
    assert {"model.safetensors", "evaluation"} <= files
    results = {"/".join(key.split("/")[-2:]) for key in work.stored("jobs")}
    assert {"dark-yolo/model.safetensors", "goi-yolo/metrics.json"} <= results
    # A model on each node, and one copy of the data there.
    assert [len(list(cache.iterdir())) for cache in ray_cluster.folder.glob("cache-*/lowlight/data")] == [1, 1]
    assert sum(key.endswith(".safetensors") for key in work.stored("runs")) == 4

    uploaded = [path for path in Path(ray_cluster.sockets).glob("**/working_dir_files/**/*") if path.is_file()]
    assert any(path.name == "dvc.lock" for path in uploaded)
    seen = [output.encode(), json.dumps(ray_cluster.jobs()).encode(), *(path.read_bytes() for path in uploaded)]
    assert not [secret for secret in secrets for content in seen if secret.encode() in content]


def test_what_the_cluster_cannot_do_is_refused_before_training(work_with):
    work = work_with({})
    assert "can have at most 2 CPU(s)" in work.run("lowlight", "train", "--set", "train.workers=4", status=2)
    output = work.run("lowlight", "train", "--set", f"cluster.storage={work.folder}/kept", status=2)
    assert "The cluster has several nodes" in output and "Traceback" not in output
    assert not work.stored("runs")
    assert "refused Ray's token" in work.run("lowlight", "train", status=2, RAY_AUTH_TOKEN="wrong")


def test_a_search_runs_its_trials_side_by_side_and_brings_back_the_winner(work_with, ray_cluster):
    work = work_with({"tune.searches.beta.space.beta": [0.1, 0.3]})
    arguments = entrypoint_of("tune")[3:]
    output = work.run("lowlight", *arguments)
    assert "2 at once" in output and output.count("| finished") == 2
    jobs = len(ray_cluster.jobs())
    assert "now holds the winner as goi-yolo-beta" in work.run("lowlight", *arguments, "--apply")
    assert len(ray_cluster.jobs()) == jobs


def pause_after(work, epochs, client, workers):
    """The workers, stopped in the middle of an epoch, so that what follows does not race them."""
    wait_for(lambda: work.epochs_done() >= epochs and len(work.cluster.processes(WORKER)) == workers, client)
    paused = work.cluster.processes(WORKER)
    signal_all(paused, signal.SIGSTOP)
    return paused


def test_losing_the_client_mlflow_a_worker_and_the_whole_cluster_changes_no_bit(
    work_with, ray_cluster, tracking_server
):
    work, command = work_with(LONG), ["dvc", "repro", "train@goi-yolo"]
    earlier_jobs = len(ray_cluster.jobs())
    with work.started(*command) as client:
        victim, other = pause_after(work, 2, client, workers=2)
        os.killpg(client.pid, signal.SIGINT)
        assert client.wait(600) != 0
        assert "goes on without this command" in client.output() and "ray job stop" in client.output()

    tracking_server.stop()
    try:
        with work.started(*command) as client:
            wait_for(lambda: "Reattached to job" in client.output(), client)
            assert len(ray_cluster.jobs()) == earlier_jobs + 1
            signal_all([victim])
            signal_all([other], signal.SIGCONT)
            pause_after(work, work.epochs_done() + 3, client, workers=2)
            ray_cluster.kill()
            ray_cluster.start()
            assert client.wait(600) != 0 and "no longer knows job" in client.output()

        survived = work.epochs_done()
        with work.started(*command) as client:
            wait_for(lambda: "Waiting up to 15 minutes for MLflow" in client.output(), client)
            tracking_server.start()
            assert client.wait(600) == 0
            assert any(f"resuming after epoch {survived + more}\n" in client.output() for more in (0, 1))
    finally:
        if tracking_server.process is None:
            tracking_server.start()
    assert work.tracked("goi-yolo") == [("FINISHED", [*range(1, EPOCHS + 1)])]

    weights = work.folder / "outputs/goi-yolo/model.safetensors"
    disturbed = weights.read_bytes()
    assert "from scratch" in work.run("lowlight", "train", "--fresh")
    assert weights.read_bytes() == disturbed


def test_a_run_grows_onto_a_new_node_and_finishes_on_one_worker_when_that_is_lost(work_with, ray_cluster):
    work = work_with(LONG | {"train.patience": 99})  # an identity of its own
    ray_cluster.kill_node()
    with work.started("lowlight", "train") as client:
        try:
            alone = pause_after(work, 1, client, workers=1)
        finally:
            ray_cluster.add_node()
        wait_for(lambda: any(key.endswith("grow.json") for key in work.stored("runs")), client)
        signal_all(alone, signal.SIGCONT)
        wait_for(lambda: "going on with 2 of 2 workers" in client.output(), client)
        paused = pause_after(work, work.epochs_done() + 2, client, workers=2)
        ray_cluster.kill_node()
        try:
            signal_all(paused)
            assert client.wait(900) == 0
        finally:
            ray_cluster.add_node()
        assert re.findall(r"going on with (.) of 2 workers", client.output())[-2:] == ["2", "1"]
        assert "(raylet)" not in client.output()
    assert work.tracked("goi-yolo") == [("FINISHED", [*range(1, EPOCHS + 1)])]
