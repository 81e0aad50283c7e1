"""Searches, with everything but Ray and MLflow."""

import csv
import re
import shlex
import time
from itertools import count
from unittest.mock import MagicMock

import pytest
import torch
from botocore.exceptions import EndpointConnectionError

from components.errors import UserError
from components.training.checkpoints import checkpoint_names, load_checkpoint
from components.training.store import RunStore
from pipeline.params import load_params
from pipeline.schema import parse_yaml
from pipeline.stages import tune
from pipeline.training import outages
from pipeline.training.plans import open_data, plan_training
from pipeline.training.runs import open_run
from pipeline.training.site import Site, this_machine
from pipeline.tuning.attempt import Assignment, Attempt, cause_of_death
from pipeline.tuning.capacity import share
from pipeline.tuning.config import TuneConfig
from pipeline.tuning.ledger import Ledger
from pipeline.tuning.roster import Roster
from pipeline.tuning.sampling import propose
from pipeline.tuning.trial import Trial
from pipeline.tuning.winner import apply_winner
from tests.trial_support import SMALL, planned, pretend, small_params, small_workspace


@pytest.fixture
def workspace(tmp_path):
    return small_workspace(tmp_path)


@pytest.mark.parametrize(("name", "count"), [("beta", 5), ("groups", 3), ("Batch-Size", 3), ("joint", 24)])
def test_the_shipped_searches_resolve(workspace, name, count):
    search = planned(workspace, name)
    identities = [plan.request.identity for _, plan in search.checked]
    assert search.count == count and len(set(identities)) == len(identities)
    assert (search.halving is None) == (name != "joint")


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ("{space: {groups: [4, 3]}}", "cannot try groups=3: groups must divide"),
        ("{method: optuna, space: {groups: {low: 1, high: 8}}}", "cannot try groups=3"),
        ("{method: optuna, space: {scale: [s, n], beta: [0.1], groups: [4, 256]}}", "scale=n beta=0.1 groups=256"),
        ("{space: {train.batch_size: [8, 5]}}", "train.workers (2) must divide the global batch size (5)"),
        ("{space: {train: {image_size: [100]}}}", "multiple of 32"),
        ("{model: dark-yolo, space: {beta: [0.1]}}", "DySample, which dark-yolo lacks"),
        ("{space: {learning_rate: [0.1]}}", "Did you mean train.learning_rate?"),
        ("{space: {seed: [1, 2]}}", "changes the validation images"),
        ("{space: {train.workers: [1, 2]}}", "nothing to search"),
        ("{space: {beta: {low: 0.1, high: 0.5}}}", "a grid needs a list"),
        ("{method: optuna, space: {beta: {low: 0, high: 1, log: true}}}", "log needs a low above 0"),
        ("{method: optuna, space: {beta: {low: 1}}}", "low and high must both be given"),
        ("{method: optuna, space: {train.epochs: {low: 1.5, high: 4}}}", "whole numbers"),
        ("{space: {beta: '0.1, 0.2'}}", "Give a list"),
        ("{space: {}}", "tune.searches.mine.space is empty"),
        ("{metod: grid, space: {beta: [1]}}", "Did you mean method?"),
        ("bta", "Did you mean beta?"),
    ],
)
def test_an_impossible_search_is_refused_before_it_starts(workspace, search, message):
    with pytest.raises(UserError, match=re.escape(message)):
        planned(workspace, search, "train.workers=2")
    assert not workspace.state.exists()


@pytest.mark.parametrize(
    ("config", "workers", "gpus", "at_once", "gpu_share"),
    [({}, "auto", 0, 4, 0), ({}, 1, 4, 4, 1), ({"per_gpu": 3}, 1, 2, 6, 0.3333), ({}, 2, 5, 2, 0)],
)
def test_trials_fill_the_machine(config, workers, gpus, at_once, gpu_share):
    capacity = share(Site(({"CPU": 32, "GPU": gpus},), 0), TuneConfig(**config), workers)
    assert (capacity.at_once, capacity.trial_resources.get("GPU", 0)) == (at_once, gpu_share)


@pytest.mark.parametrize(("config", "workers"), [({"per_gpu": 2}, 2), ({"at_once": 3}, 1), ({}, 3)])
def test_what_the_gpus_cannot_hold_is_refused(config, workers):
    with pytest.raises(UserError, match="GPU"):
        share(Site(({"CPU": 8, "GPU": 2},), 0), TuneConfig(**config), workers)


def test_optuna_learns_from_the_trials_and_repeats_itself(workspace):
    search = planned(workspace, "{method: optuna, space: {beta: {low: 0, high: 1}, groups: [1, 4]}}")
    trials = []
    for _ in range(30):
        point = propose(search.space, trials, "map50", seed=0)
        trials.append(MagicMock(point=point, state="finished" if point["groups"] == 4 else "failed"))
        trials[-1].score.return_value = 1 - abs(point["beta"] - 0.8)
    late = [trial.point for trial in trials[20:]]
    assert sum(point["groups"] == 4 and abs(point["beta"] - 0.8) < 0.2 for point in late) >= 6
    assert propose(search.space, trials[:20], "map50", seed=0) == late[0]


def test_the_same_training_is_never_run_twice_at_once(workspace):
    plan = planned(workspace, "groups").checked[0][1]
    first, twin = Trial("first", plan), Trial("twin", plan)
    roster = Roster(iter([first, twin]), workspace.runs, lambda _: None)
    assert (roster.start("a"), roster.start("b"), roster.waiting) == (first, None, twin)
    pretend(workspace, first, [0.1, 0.2])
    roster.end("a")
    assert (roster.start("b"), roster.waiting, twin.state, twin.score("map50")) == (None, None, "finished", 0.2)


def test_a_trial_whose_checkpoint_is_damaged_trains_again(workspace):
    trial = Trial("one", planned(workspace, "groups").checked[0][1], state="finished")
    pretend(workspace, trial, [0.1, 0.2])
    trial.run.store.write(checkpoint_names(trial.run.store)[0], b"torn")
    assert Roster(iter([trial]), workspace.runs, lambda _: None).ready() is trial


def attempt_at(workspace, trial, judged_by):
    trial.open(workspace.runs)
    capacity = share(this_machine(), TuneConfig(), 1)
    return Attempt(Assignment(trial.plan.order(workspace, trial.run), capacity, judged_by))


def next_result(attempt):
    deadline = time.monotonic() + 600
    while not (result := attempt.step()):
        assert time.monotonic() < deadline
    return result


def test_a_trial_waits_for_its_verdict_stops_there_and_resumes_by_epoch(workspace):
    trial = Trial("one", planned(workspace, "groups", "train.epochs=3", "train.validate_every=2").checked[0][1])
    attempt = attempt_at(workspace, trial, "map50")
    assert next_result(attempt).items() >= {("epoch", 2)}
    attempt.stop()
    assert attempt.training.done() and len(load_checkpoint(trial.run.store).progress.history) == 2
    attempt = attempt_at(workspace, trial, "map50")
    assert next_result(attempt)["epoch"] == 2 and attempt.training is None
    assert next_result(attempt).items() >= {("epoch", 3), ("done", True)}


def test_running_out_of_gpu_memory_is_a_result(workspace, monkeypatch):
    monkeypatch.setattr("pipeline.tuning.attempt.work", MagicMock(side_effect=torch.OutOfMemoryError()))
    result = next_result(attempt_at(workspace, Trial("one", planned(workspace, "groups").checked[0][1]), None))
    assert result["done"] and "Lower train.batch_size" in result["error"]


def test_any_other_error_ends_the_process_and_is_kept(workspace, monkeypatch):
    monkeypatch.setattr("pipeline.tuning.attempt.work", MagicMock(side_effect=RuntimeError("no kernel")))
    trial = Trial("one", planned(workspace, "groups").checked[0][1])
    with pytest.raises(RuntimeError):
        next_result(attempt_at(workspace, trial, None))
    assert cause_of_death(trial.run.store).startswith("RuntimeError: no kernel")
    attempt_at(workspace, trial, None)
    assert cause_of_death(trial.run.store).startswith("Its process died")


@pytest.fixture
def search_with(workspace, monkeypatch):
    """Runs the stage. `outcome` gives a point's scores by epoch, or an error, or None when the time is up."""

    def search_with(name, outcome, *overrides, apply=False):
        trained = []

        def run_trials(_workspace, roster, _count, _capacity, _halving, seconds, _each_second):
            while (seconds is None or seconds > 0) and (trial := roster.start("id")):
                trained.append(trial.point)
                if isinstance(result := outcome(trial.point), list):
                    pretend(workspace, trial, result)
                roster.end("id", result if isinstance(result, str) else "", cut_short=result is None)
                seconds = 0 if result is None else seconds

        monkeypatch.setattr(tune, "run_trials", run_trials)
        params = small_params(workspace, *overrides)
        tune.run(workspace, this_machine(), params, name, [*SMALL, *overrides])
        if apply:
            apply_winner(workspace, params, name)
        return trained

    monkeypatch.setattr(tune, "Family", MagicMock(**{"return_value.__exit__.return_value": False}))
    return search_with


def run_that_training_finds(workspace, params, model):
    settings = model, params.architecture(model), params.train, params.augment.train
    plan = plan_training(workspace, open_data(workspace, "8:1:1"), *settings, seed=params.seed, gpus=0)
    return load_checkpoint(open_run(workspace.runs, plan.request).store).progress


def test_the_winner_is_a_finished_trial_and_training_takes_it(workspace, search_with, capsys):
    mine = "tune.searches.mine={space: {groups: [1, 2, 4, 8], train.batch_size: [4]}}"
    outcomes = {1: [0.9], 2: "out of memory", 4: [0.1, 0.3], 8: [0.5, 0.2]}
    search_with("mine", lambda point: outcomes[point["groups"]], mine)
    folder = workspace.outputs / "_tune" / "mine"
    rows = list(csv.DictReader((folder / "trials.csv").read_text().splitlines()))
    assert [(row["groups"], row["state"]) for row in rows] == [
        ("8", "finished"),
        ("4", "finished"),
        ("1", "stopped"),
        ("2", "failed"),
    ]
    best = parse_yaml((folder / "best.yaml").read_text(), "")
    assert (best["init"], best["val"]["map50_95"], best["params"]["train"]) == ("scratch", 0.5, {"batch_size": 4})

    _, _, model, *flags = shlex.split(capsys.readouterr().out.splitlines()[-1])
    assert run_that_training_finds(workspace, load_params(workspace.params, flags[1::2]), model).finished

    before = workspace.params.read_text()
    assert search_with("mine", lambda _: "again", mine, apply=True) == [
        {"groups": groups, "train.batch_size": 4} for groups in (1, 2)
    ]
    applied = load_params(workspace.params, [each for each in SMALL if "batch" not in each])
    assert applied.models == ("dark-yolo", "goi-yolo", "goi-yolo-mine")
    assert run_that_training_finds(workspace, applied, "goi-yolo-mine").history[0].val_map50 == 0.5
    assert re.findall("#.*", workspace.params.read_text()) == re.findall("#.*", before)


def test_a_search_continues_with_more_time_and_tries_the_same_points(workspace, search_with, capsys):
    outcomes = iter([[0.1, 0.2], [0.0], "diverged", None])
    first = search_with("joint", lambda _: next(outcomes), "tune.searches.joint.trials=5", "tune.hours=1")
    assert "ran out when 3 of 5 trials had ended" in capsys.readouterr().out
    [path] = (workspace.state / "searches").iterdir()
    ledger = Ledger(RunStore(workspace.searches), path.name)
    ledger.earlier_seconds = 3600
    ledger.save()
    assert search_with("joint", lambda _: [0.3, 0.3], "tune.searches.joint.trials=5", "tune.hours=1") == []
    assert capsys.readouterr().out.count("| unfinished") == 1
    second = search_with("joint", lambda _: [0.3, 0.3], "tune.searches.joint.trials=5", "tune.hours=2")
    assert len(second) == 2 and second[0] == first[-1] and second[1] not in first


def test_a_search_in_which_nothing_finishes_names_the_cause_and_writes_nothing(workspace, search_with):
    with pytest.raises(UserError, match=r"no winner\. groups=1: too big"):
        search_with("groups", lambda _: "too big")
    assert not workspace.outputs.exists()


def test_a_search_goes_on_after_an_outage_at_any_call_to_its_storage(tmp_path, monkeypatch):
    monkeypatch.setattr(outages, "_SECONDS_BETWEEN_ATTEMPTS", 0)
    workspace = small_workspace(tmp_path)
    search, calls = planned(workspace, "groups"), {"made": 0, "failing": -1}

    def unreliable(method):
        def call(*arguments):
            calls["made"] += 1
            if calls["made"] == calls["failing"]:
                raise EndpointConnectionError(endpoint_url="away")
            return method(*arguments)

        return call

    for method in (RunStore.names, RunStore.read, RunStore.write):
        monkeypatch.setattr(RunStore, method.__name__, unreliable(method))
    for failing in count(1):
        calls["failing"], store = -1, RunStore(str(tmp_path / f"search{failing}"))
        ledger = Ledger(store, "ledger.json", wait_seconds=600)
        roster = Roster(search.source(search.known_trials(ledger)), store.address, ledger.note, wait_seconds=600)
        calls.update(made=0, failing=failing)
        trial = roster.start("id")
        roster.follow()
        roster.end("id", "it broke")
        met, calls["failing"] = calls["made"] >= failing, -1
        assert Ledger(store, "ledger.json").entries[trial.label]["state"] == "failed"
        if not met:
            break
    assert failing > 5
