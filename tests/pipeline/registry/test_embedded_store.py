import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import mlflow.artifacts
import mlflow.pyfunc
import pytest

from components.errors import UserError
from components.files import write_json
from components.training.progress import PROGRESS_FILE, Progress
from pipeline import tracking
from pipeline.embedded_store import EmbeddedStore
from pipeline.workspace import Workspace


def enter(folder, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.chdir(folder)
    return Workspace(folder)


@pytest.fixture
def run_id(bench):
    """Of the registered model `a`."""
    client = bench.registry.client
    run_id = client.create_run(tracking.experiment_id(client, bench.workspace, bench.registry.name)).info.run_id
    client.log_text(run_id, "kept", "note.txt")
    bench.evaluated("a", 12, run_id)
    bench.run("register", "a")
    return run_id


def test_a_moved_workspace_keeps_its_models_and_artifacts(bench, run_id, tmp_path, monkeypatch):
    copy = shutil.copytree(bench.workspace.root, tmp_path / "night")
    for folder in (copy, bench.workspace.root):  # a copy leaves its original alone
        artifacts = tracking.connect(enter(folder, monkeypatch)).get_run(run_id).info.artifact_uri
        assert artifacts.startswith(f"{folder.as_uri()}/mlruns/")

    client = tracking.connect(enter(copy.rename(tmp_path / "night's 夜 2"), monkeypatch))
    assert mlflow.artifacts.load_text(f"{client.get_run(run_id).info.artifact_uri}/note.txt") == "kept"
    source = client.get_model_version(bench.registry.name, "1").source
    for address in (f"models:/{bench.registry.name}@champion", source):
        model = mlflow.pyfunc.load_model(address)
        assert len(model.predict(model.input_example)) == 1
    # No column keeps the old path, not even one that a later MLflow adds.
    with closing(sqlite3.connect("mlflow.db")) as database:
        assert not [row for row in database.iterdump() if copy.as_uri() + "/" in row]


def test_what_a_deleted_store_held_is_handed_back_to_dvc(bench, run_id, tmp_path, monkeypatch):
    copy = enter(shutil.copytree(bench.workspace.root, tmp_path / "copy"), monkeypatch)
    for name in "ab":
        write_json(copy.model(name).run, {"run_id": run_id, "identity": "123"})
    # b was stopped half-way here, and its outputs came by `dvc pull`.
    for name, finished in (("a", True), ("b", False)):
        write_json(Path(copy.runs, f"{name}-123", PROGRESS_FILE), asdict(Progress(finished=finished)))

    def left():
        bench.run("fingerprint")
        return [path.exists() for path in (copy.model("a").run, copy.model("b").run, copy.registered)]

    assert left() == [True, True, True]
    before = json.loads((copy.state / "fingerprints" / "mlflow.json").read_bytes())
    (copy.root / "mlflow.db").unlink()
    assert left() == [False, True, False]
    assert json.loads((copy.state / "fingerprints" / "mlflow.json").read_bytes()) == before


def test_a_damaged_store_gets_one_message(tmp_path):
    (tmp_path / "mlflow.db").write_bytes(b"no database" * 100)
    with pytest.raises(UserError, match="move it away"):
        EmbeddedStore(tmp_path / "mlflow.db").follow_move()
