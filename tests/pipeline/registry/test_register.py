import base64
import sys
from pathlib import Path

import mlflow.pyfunc
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException

from components.errors import UserError
from pipeline.initial_weights import fetch_initial_weights
from pipeline.registry import store
from pipeline.registry.config import RegistryConfig
from pipeline.registry.fetch import download_onnx, download_package
from pipeline.training.leases import holder_of
from pipeline.workspace import Workspace
from tests.detection_samples import picture, png


@pytest.mark.parametrize("order", ["[a, b]", "[b, a]"])
def test_the_best_on_validation_is_the_first_champion_and_then_the_challenger(bench, order):
    def holders():
        versions = bench.registry.versions()
        return {alias: versions[number].tags["val/map50_95"] for alias, number in bench.registry.aliases().items()}

    bench.evaluated("a", 12)
    bench.evaluated("b", 14)
    bench.run("register", "--set", f"models={order}")
    assert holders() == {"champion": "0.7"}
    bench.evaluated("a", 16)
    bench.run("register", "--set", f"models={order}")
    assert holders() == {"champion": "0.7", "challenger": "0.8"}
    before = bench.state()
    bench.run("register")
    assert bench.state() == before and len(bench.registry.versions()) == 3


def test_versions_are_found_past_the_first_page(bench, monkeypatch):
    monkeypatch.setattr(store, "_PAGE", 1)
    for width in (12, 13, 14, 12, 14):
        bench.add("a", width)
    assert sorted(bench.registry.versions()) == [1, 2, 3]


def test_a_version_stands_alone(bench, tmp_path, monkeypatch):
    for name in ("uv.lock", "pyproject.toml"):
        (bench.workspace.root / name).write_text("")
    bench.add("a", 12)
    address = f"models:/{bench.registry.name}@champion"
    package = download_package(address, tmp_path)
    assert package.trained_on.keys() == {sample.digest for sample in bench.train.samples}
    assert package.onnx.read_bytes() == bench.workspace.model("a").onnx.read_bytes()
    suffixes = {path.suffix for path in tmp_path.rglob("*")}
    assert suffixes == {"", ".py", ".onnx", ".sha256", ".json", ".txt", ".yaml"}
    pins = dict(line.split("==") for line in (tmp_path / "requirements.txt").read_text().split())
    assert set(pins) == {"mlflow-skinny", "numpy", "pandas", "opencv-python-headless", "onnxruntime"}

    with monkeypatch.context() as patch:
        for name in [name for name in sys.modules if name.split(".")[0] in ("components", "pipeline", "models")]:
            patch.setitem(sys.modules, name, None)
        model = mlflow.pyfunc.load_model(address)
    images = [png(picture(0, 32, 32)), png(picture(1, 320, 320))]
    records = [
        {"image": 0, "label": "人", "score": 0.5, "box": [0, 0, 12, 20]},
        {"image": 1, "label": "人", "score": 0.5, "box": [0, 0, 120, 200]},
    ]
    for given in (pd.DataFrame({"image": images}), {"image": images}, [{"image": image} for image in images]):
        assert model.predict(given) == records
    assert model.predict({"image": list(map(base64.encodebytes, images))}) == records
    assert model.predict({"image": images[0]}) == records[:1]
    assert model.predict({"image": images}, params={"confidence": 0.6}) == []
    assert len(model.predict(model.input_example)) == 1
    with pytest.raises(MlflowException, match="between 0 and 1"):
        model.predict({"image": images}, params={"confidence": 50})


def test_a_version_links_to_its_run(bench):
    run_id = bench.registry.client.create_run("0").info.run_id
    bench.evaluated("a", 12, run_id)
    bench.run("register", "a")
    assert bench.registry.versions()[1].run_id == run_id


def test_training_can_start_from_any_address_of_a_version(bench):
    client, name = bench.registry.client, bench.registry.name
    run_id = client.create_run("0").info.run_id
    bench.evaluated("a", 12, run_id)
    client.log_artifact(run_id, str(bench.workspace.model("a").weights))
    bench.run("register", "a")
    for address in (f"models:/{name}@champion", f"models:/{name}/1", bench.registry.versions()[1].source):
        assert fetch_initial_weights(bench.workspace, address).path.read_bytes() == b"a 12"
    for address, message in ((name, "names no version"), (f"{name}/2", "cannot be fetched")):
        with pytest.raises(UserError, match=message):
            fetch_initial_weights(bench.workspace, f"models:/{address}")


def test_stale_outputs_are_refused_before_anything_is_registered(bench):
    bench.evaluated("a", 12)
    bench.evaluated("b", 14)
    bench.workspace.model("b").weights.write_bytes(b"trained again")
    with pytest.raises(UserError, match="not made from the present weights"):
        bench.run("register")
    bench.split(range(1, 11))
    with pytest.raises(UserError, match="trained on other data or another split"):
        bench.run("register")
    assert bench.registry.model() is None


def test_bad_addresses_get_one_message(bench, tmp_path, monkeypatch):
    bench.add("a", 12)
    name = bench.registry.name
    assert download_onnx(f"models:/{name}/1", tmp_path / "1").is_file()
    for address in (f"{name}@challenger", f"{name}/2", "other@champion"):
        with pytest.raises(UserError, match=r"cannot be fetched: .*not found"):
            download_onnx(f"models:/{address}", tmp_path)
    with pytest.raises(UserError, match="Registered models: Ann's"):
        download_onnx("models:/other/1", tmp_path)
    with pytest.raises(UserError, match="names no version"):
        download_onnx(f"models:/{name}", tmp_path)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=r"has no mlflow\.db"):
        download_onnx(f"models:/{name}/1", tmp_path)
    assert not Path("mlflow.db").exists()


def test_a_job_holds_the_registry_in_the_storage_that_jobs_share(tmp_path):
    job = Workspace(tmp_path / "job", shared_storage=str(tmp_path / "storage"))
    with store.sole_writer(job):
        assert holder_of(job.runs, "_registry")
    assert holder_of(job.runs, "_registry") is None


def test_names():
    assert RegistryConfig().name_for('.night: "a/b"?') == "-night- -a-b--"
    assert RegistryConfig("mine").name_for("demo") == "mine"
    for name in ("", "a/b", "a@b", " a", ".."):
        with pytest.raises(UserError, match=r"registry\.name"):
            RegistryConfig(name)
