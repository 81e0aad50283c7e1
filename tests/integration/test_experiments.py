"""Searches and studies, with the real Ray Tune, DVC and MLflow."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from tests.local_containers import wait_for
from tests.workspaces import TINY, environment, kill_family, new_workspace, processes_under, run, signal_all

pytestmark = pytest.mark.cluster
ONE_THREAD = {"OMP_NUM_THREADS": "1"}


def test_a_killed_search_resumes_and_its_runs_serve_a_study(tmp_path):
    from mlflow import MlflowClient

    folder = new_workspace(tmp_path / "night work", TINY | {"train.epochs": 12, "train.validate_every": 12}, images=20)
    command = ["dvc", "repro", "tune/dvc.yaml:tune@groups"]

    def second_trial_is_under_way():
        """Looks while the trial is stopped, and leaves it stopped if so."""
        assert search.poll() is None
        signal_all(trials := processes_under(search.pid, "ray::TrialProcess"), signal.SIGSTOP)
        if len(list(folder.glob(".lowlight/runs/*/progress.json"))) > 1:
            return True
        signal_all(trials, signal.SIGCONT)
        return False

    with subprocess.Popen(command, cwd=folder, env=environment(**ONE_THREAD), start_new_session=True) as search:
        try:
            wait_for(second_trial_is_under_way)
        finally:
            kill_family(search.pid)

    output = run(folder, *command, **ONE_THREAD)
    assert "groups=1: already trained" in output and "groups=4: resuming after epoch" in output
    assert (folder / "outputs/_tune/groups/best.yaml").exists()
    output = run(folder, "lowlight", "study", "goi-groups", "--seeds", "1", **ONE_THREAD)
    assert output.count("already trained") == 3 and "Settings differ from the paper's" in output

    client = MlflowClient(f"sqlite:///{folder / 'mlflow.db'}")
    runs = client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])
    assert {each.info.status for each in runs} == {"FINISHED"} and len(runs) == 8
    for name, file in (("tune groups", "best.yaml"), ("study goi-groups", "table.md")):
        [parent] = [each.info.run_id for each in runs if each.info.run_name == name]
        assert file in {artifact.path for artifact in client.list_artifacts(parent)}
        trials = [each for each in runs if each.data.tags.get("mlflow.parentRunId") == parent]
        assert sorted(each.data.params["groups"] for each in trials) == ["1", "4", "8"]
        for each in trials:
            history = client.get_metric_history(each.info.run_id, "train/loss_box")
            assert sorted(point.step for point in history) == [*range(1, 13)]


def troubled_searches():
    """Run in a process of its own, since Ray reads its settings on import."""
    from pipeline.training.site import Site
    from pipeline.tuning.capacity import Capacity
    from pipeline.tuning.roster import Roster
    from pipeline.tuning.running import Halving
    from pipeline.tuning.trial import Trial
    from tests.trial_support import planned, pretend, small_workspace

    workspace, outcomes = small_workspace(Path.cwd()), {}
    plan = planned(workspace, "groups").plan
    leader = Trial("leader", plan({"beta": 0.9}))
    pretend(workspace, leader, [0.9, 0.9])

    def search(workers, points):
        killed_leaders = []
        trials = [Trial(label, plan(point)) for label, point in points.items()]
        roster = Roster(iter([leader, *trials]), workspace.runs, lambda _: None)

        def kill_the_doomed():
            if "doomed" in (trial.label for trial in roster.running.values()):
                signal_all(processes_under(os.getpid(), "ray::TrialProcess"))

        def kill_the_leader_once_its_workers_sit():
            wait_for(lambda: processes_under(os.getpid(), "ray::RayTrainWorker"))
            while not (hasattr(trials[0], "run") and trials[0].run.store.read_json("seats.json")):
                time.sleep(0.01)
            killed_leaders.extend(processes_under(os.getpid(), "ray::TrialProcess"))
            signal_all(killed_leaders)

        if workers > 1:
            threading.Thread(target=kill_the_leader_once_its_workers_sit, daemon=True).start()
        capacity, halving = Capacity(site, 1, workers, {"CPU": 1}), Halving("map50", 1, 10, 2)
        tune_trials(workspace, roster, capacity, halving, None, kill_the_doomed)
        wait_for(lambda: ray.available_resources().get("CPU") == 3)
        assert bool(killed_leaders) == (workers > 1)
        outcomes.update({trial.label: [trial.state, len(trial.progress.history), trial.error] for trial in trials})

    with Site(({"CPU": 3},), 900).running(3) as site:
        import ray

        from pipeline.tuning.ray_tune import tune_trials

        troubled = {
            "doomed": {"train.epochs": 1000, "train.validate_every": 1000},
            "diverging": {"train.learning_rate": 1e30, "train.epochs": 30, "train.validate_every": 30},
        }
        search(1, troubled | {f"lagging {number}": {"beta": number / 10} for number in range(4)})
        search(2, {"two workers": {"beta": 0.5, "train.epochs": 10, "train.validate_every": 10}})
    Path("outcomes.json").write_text(json.dumps(outcomes))


def test_with_room_for_one_every_trial_ends_and_everything_is_freed(tmp_path):
    program = "from tests.integration.test_experiments import troubled_searches; troubled_searches()"
    run(tmp_path, sys.executable, "-c", program, PYTHONPATH=str(Path(__file__).parents[2]), **ONE_THREAD)
    outcomes = json.loads((tmp_path / "outcomes.json").read_text())
    doomed, diverging = outcomes.pop("doomed"), outcomes.pop("diverging")
    assert doomed[0] == "failed" and "Its process died" in doomed[2]
    assert diverging[0] == "failed" and "not finite" in diverging[2]
    assert outcomes.pop("two workers") == ["finished", 10, ""]
    assert list(outcomes.values()) == [["stopped", 1, ""]] * 4
