"""What a job decides without a cluster: its data, its seats, its name and its turn."""

import json
import threading
from types import SimpleNamespace

import pytest

from components.errors import UserError
from pipeline.cluster import submission
from pipeline.cluster.config import ClusterConfig
from pipeline.cluster.inside_job import scratch_folder
from pipeline.cluster.jobs import JobState
from pipeline.cluster.locked_data import check_overrides, locked_stages
from pipeline.cluster.packing import upload
from pipeline.cluster.remote import shared_settings
from pipeline.environment import without_logins
from pipeline.training import leases
from pipeline.training.site import Site, room

HEAD, CPU_NODE, GPU_NODE = {"CPU": 0, "GPU": 0}, {"CPU": 8, "GPU": 0}, {"CPU": 30, "GPU": 4}
DELETED = None


@pytest.mark.parametrize(
    ("nodes", "workers", "seat", "at_once"),
    [
        ((HEAD, CPU_NODE, CPU_NODE), 1, {"CPU": 8}, 2),
        ((HEAD, CPU_NODE, CPU_NODE), 3, {"CPU": 4}, 1),
        ((HEAD, CPU_NODE, GPU_NODE, GPU_NODE), 2, {"CPU": 7, "GPU": 1}, 4),
        ((GPU_NODE,), 4, {"CPU": 7, "GPU": 1}, 1),
    ],
)
def test_workers_share_the_nodes(nodes, workers, seat, at_once):
    assert Site(nodes, 0, is_cluster=True).seat(workers) == seat
    assert room(nodes, seat) // workers == at_once


def test_more_gpus_than_the_cluster_can_have_are_refused():
    with pytest.raises(UserError, match=r"can have at most 8 GPU\(s\)"):
        Site((HEAD, GPU_NODE, GPU_NODE), 0, is_cluster=True).check_holds(16)


@pytest.mark.parametrize(
    ("address", "variable", "expected"),
    [
        ("auto", "", None),
        ("auto", "10.0.0.1:6379", None),
        (None, "http://ray:8265/", "http://ray:8265"),
        ("Local", "http://ray:8265", None),
        ("RayJob://team/train", "http://ray:8265", "rayjob://team/train"),
    ],
)
def test_the_address(address, variable, expected, monkeypatch):
    monkeypatch.delenv("RAY_API_SERVER_ADDRESS", raising=False)
    monkeypatch.setenv("RAY_ADDRESS", variable)
    assert ClusterConfig(address).submits_to == expected


@pytest.mark.parametrize("settings", [{"address": "ray:8265"}, {"storage": "s3://key:hush@bucket"}])
def test_an_unusable_address_is_refused_without_quoting_a_login(settings):
    with pytest.raises(UserError, match=r"cluster\.") as refusal:
        ClusterConfig(**settings)
    assert "hush" not in str(refusal.value)


def test_no_message_shows_a_password():
    assert without_logins("to https://ann:p@ss@host/api failed; a@b") == "to https://host/api failed; a@b"


def write_lock(folder, shards_that_were_split="a"):
    def stage(params, deps, outs):
        files = ([{"path": path, "md5": md5} for path, md5 in part.items()] for part in (deps, outs))
        return dict(zip(("deps", "outs"), files, strict=True), params={"params.yaml": params})

    stages = {
        "download": stage({"data.source": "demo"}, {}, {"shards": "a"}),
        "split": stage({"seed": 0}, {"shards": shards_that_were_split}, {"split": "b"}),
        "augment": stage({}, {"split": "b"}, {}),
    }
    (folder / "dvc.lock").write_text(json.dumps({"stages": stages}))


def test_a_job_takes_only_data_that_was_prepared_with_its_parameters(tmp_path):
    values = {"seed": 0, "data": {"source": "demo"}}
    with pytest.raises(UserError, match=r"no dvc\.lock.*dvc repro"):
        locked_stages(tmp_path, values)
    write_lock(tmp_path)
    assert list(locked_stages(tmp_path, values)) == ["download", "split", "augment"]
    with pytest.raises(UserError, match=r"data\.source is 'exdark', and the data was prepared with 'demo'"):
        locked_stages(tmp_path, values | {"data": {"source": "exdark"}})
    with pytest.raises(UserError, match="holds a login"):
        locked_stages(tmp_path, values | {"data": {"source": "https://ann:hush@host/night.zip"}})
    with pytest.raises(UserError, match="cannot change a job's data"):
        check_overrides(["train.epochs=1", "data.source=exdark"])
    write_lock(tmp_path, shards_that_were_split="earlier")
    with pytest.raises(UserError, match="split stage has not run since"):
        locked_stages(tmp_path, values)


def test_no_credential_of_the_remote_travels(tmp_path):
    (tmp_path / ".dvc").mkdir()
    remote = "[core]\nremote = s\n['remote \"s\"']\n"
    (tmp_path / ".dvc/config").write_text(f"{remote}url = s3://b/f\nregion = eu-west-1\nprofile = mine\n")
    (tmp_path / ".dvc/config.local").write_text(f"{remote}secret_access_key = hush\nendpointurl = http://127.0.0.1:1\n")
    assert shared_settings(tmp_path) == {"url": "s3://b/f", "region": "eu-west-1"}
    (tmp_path / ".dvc/config").write_text(f"{remote}url = s3://b/f\nsecret_access_key = hush\n")
    with pytest.raises(UserError, match="holds secret_access_key"):
        shared_settings(tmp_path)


@pytest.mark.parametrize(
    ("phases", "counted", "again", "attempt"),
    [
        ([], 0, False, 1),
        (["failed", "running"], 2, True, 2),
        (["failed", "running"], 0, False, 2),
        (["succeeded"], 1, False, 1),
        (["succeeded"], 1, True, 2),
        (["succeeded", "stopped"], 2, False, 3),
        ([DELETED, "running"], 2, False, 2),
        ([DELETED, "succeeded"], 2, False, 2),
        (["running", DELETED], 2, False, 1),
        (["succeeded", DELETED], 2, False, 3),
        ([DELETED], 1, True, 2),
    ],
)
def test_only_work_that_is_neither_running_nor_done_is_submitted(phases, counted, again, attempt):
    states = {f"work-{number}": JobState(phase, "") for number, phase in enumerate(phases, 1) if phase}
    found = submission.find_job(SimpleNamespace(state=states.get), "work", counted, lambda _: not again)
    assert found == (attempt, states.get(f"work-{attempt}"))


def test_a_long_log_is_fetched_seldom_and_shown_to_its_end(monkeypatch, capsys):
    monkeypatch.setattr(submission, "_SECONDS_BETWEEN_LOOKS", 0)
    phases, fetched = ["succeeded", *["running"] * 100], []

    def logs(_):
        fetched.append("a line\n" * 100_000 + ("" if phases else "the end\n"))
        return fetched[-1]

    submission.follow(SimpleNamespace(state=lambda _: JobState(phases.pop(), ""), logs=logs), "job", 600)
    assert len(fetched) == 4 and capsys.readouterr().err == fetched[-1]


def test_a_job_clears_what_a_killed_one_left_and_not_what_a_living_one_holds(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (left := tmp_path / "lowlight/jobs/0/outputs").mkdir(parents=True)
    with scratch_folder() as first:
        assert not left.exists()
        (first / "data").symlink_to(tmp_path)
        with scratch_folder() as second:
            assert second != first and (first / "data").exists()
    assert not first.exists() and not second.exists()


def test_a_rayjob_is_not_given_a_folder_of_this_machine(tmp_path):
    with pytest.raises(UserError, match="pods cannot read"):
        upload(str(tmp_path / "storage"), tmp_path)


def test_a_lost_connection_repeats_no_output(monkeypatch, capsys):
    monkeypatch.setattr(submission, "_SECONDS_BETWEEN_LOOKS", 0)
    phases, logs = iter(["running", None, "running", "succeeded"]), iter(["one\n", "one\ntwo\n", "one\ntwo\n"])

    def state(_):
        if (phase := next(phases)) is None:
            raise ConnectionError("away")
        return JobState(phase, "")

    submission.follow(SimpleNamespace(state=state, logs=lambda _: next(logs)), "job", 600)
    assert [line for line in capsys.readouterr().err.splitlines() if "away" not in line] == ["one", "two"]


def test_a_second_driver_waits_for_the_first(tmp_path, monkeypatch):
    monkeypatch.setattr(leases, "_SECONDS_TO_SETTLE", 0.01)
    monkeypatch.setattr(leases, "_SECONDS_VALID", 3600)
    waiting, order = threading.Event(), []
    monkeypatch.setattr(leases.log, "info", lambda *_: waiting.set())

    def second():
        with leases.leased(str(tmp_path), "run", "training"):
            order.append("second")

    with leases.leased(str(tmp_path), "run", "training"):
        (thread := threading.Thread(target=second)).start()
        assert waiting.wait(600)
        order.append("first")
    thread.join()
    assert order == ["first", "second"] and leases.holder_of(str(tmp_path), "run") is None
