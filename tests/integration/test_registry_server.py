"""A tracking server gives versions as text, checks each version's source, and stores the files itself."""

import os

import mlflow.pyfunc
import pytest

from tests.registry_support import Bench, mlflow_server

pytestmark = pytest.mark.cluster


def test_the_registry_on_a_tracking_server(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    arguments = ["server", "--workers", "1", "--backend-store-uri", "sqlite:///server.db"]
    with mlflow_server(arguments, "/health", tmp_path_factory.mktemp("server"), environment) as url:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
        bench = Bench(tmp_path, "Ann's 夜 (set)")
        run_id = bench.registry.client.create_run("0").info.run_id
        bench.evaluated("a", 12, run_id)
        bench.run("register", "a")
        bench.add("b", 16)
        for command, status in ((["register"], 0), (["promote"], 0), (["promote", "1"], 3), (["rollback"], 0)):
            bench.run(*command, status=status)
            before = bench.state()
            bench.run(*command, status=status)
            assert bench.state() == before
        assert bench.registry.aliases() == {"champion": 1}
        assert len(bench.decisions()) == 5
        assert bench.registry.versions()[1].run_id == run_id
        assert "v2 b leads v1 a @champion" in bench.run("compare")
        model = mlflow.pyfunc.load_model(f"models:/{bench.registry.name}@champion")
        assert [record["label"] for record in model.predict(model.input_example)] == ["人"]
    assert not (tmp_path / "mlflow.db").exists()
