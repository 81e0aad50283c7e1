import csv
import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from components.data.shards import open_shards, write_shards
from components.data.split_file import write_split
from components.errors import UserError
from components.evaluation.config import EvaluateConfig
from components.files import write_json
from components.lighting import LightingConditions, write_treatment
from components.training.outputs import write_history
from components.training.progress import EpochRecord
from pipeline import tracking
from pipeline.data_hash import data_hash
from pipeline.params import Params
from pipeline.stages import evaluate, report
from pipeline.workspace import Workspace
from tests.detection_samples import picture, pictured, write_model
from tests.report_samples import cells, parse, text

NAME = "dark-yolo"
PARAMS = Params(models=(NAME,), evaluate=EvaluateConfig(resamples=100, timed_images=1))
SPLIT = {"train": ["0.png"], "val": ["1.png", "2.png"], "test": ["3.png", "4.png"]}


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("evaluated"))
    files, dataset = workspace.model(NAME), pictured([picture(seed) // 4 for seed in range(5)])
    labels = {"boxes_xyxy": np.array([[10.0, 10, 50, 50]]), "labels": np.array([1]), "crowd": np.array([False])}
    dataset = replace(dataset, name="demo", samples=tuple(replace(each, **labels) for each in dataset.samples))
    write_shards(dataset, workspace.shards)
    write_json(workspace.data / "report" / "report.json", {"source": "./demo"})
    write_split(workspace.split, SPLIT)
    write_json(workspace.data / "split-report.json", {"leaked_images": 0})
    write_treatment(workspace.lighting_conditions, LightingConditions(gamma=(1.0,), contrast=(1.0,)))
    write_model(files.weights, NAME)
    write_history(files.history, [EpochRecord(1, 3, 2, 1, 0.01, None, None, 1, 1), EpochRecord(2, *[0.5] * 8)])
    trained_on = data_hash(dataset.select(SPLIT["train"]), dataset.select(SPLIT["val"]))
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        client = tracking.connect(workspace)
        run_id = client.create_run(tracking.experiment_id(client, workspace, "test")).info.run_id
        settings = {"recipe": "fast", "batch_size": 8, "init": "day.safetensors"}
        write_json(files.run, {"run_id": run_id, "data_hash": trained_on, "best_epoch": 2, "settings": settings})
        evaluate.run(workspace, PARAMS, NAME)
        report.run(workspace, PARAMS, (NAME,))
        yield SimpleNamespace(workspace=workspace, client=client, run_id=run_id)


@pytest.fixture
def copied(evaluated, tmp_path):
    return Workspace(shutil.copytree(evaluated.workspace.root, tmp_path / "copy"))


def test_the_page_is_written_and_logged_to_the_run(evaluated, tmp_path):
    written = (evaluated.workspace.outputs / "report.html").read_bytes()
    evaluated.client.download_artifacts(evaluated.run_id, "report.html", str(tmp_path))
    assert (tmp_path / "report.html").read_bytes() == written
    page = parse(written.decode())
    assert text(page.find(".//h1")) == "1 detector on demo"  # a user's own folder, so not called generated
    assert cells(page.find(".//*[@id='costs']"))[0][-1] == evaluated.run_id[:8]
    assert "dark-yolo started from day.safetensors" in text(page)
    assert text(page.find(".//summary")) == "SCI in dark-yolo"
    assert len({image.get("src") for image in page.iter("img")}) == 8


def test_dvc_gets_a_table_for_each_curve(evaluated):
    folder, files = evaluated.workspace.outputs / "_plots", evaluated.workspace.model(NAME)
    tables = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.csv"))
    assert tables == ["contrast/dark-yolo.csv", "gamma/dark-yolo.csv", "models.csv", "precision_recall/dark-yolo.csv"]
    (row,) = csv.DictReader((folder / "models.csv").read_text().splitlines())
    assert (row["model"], float(row["latency_ms"])) == (
        NAME,
        json.loads(files.metrics.read_text())["cost"]["latency_ms"],
    )


def test_a_run_that_the_store_lacks_or_has_deleted_still_gets_its_page(evaluated, copied, monkeypatch):
    warnings, page, run_file = [], copied.outputs / "report.html", copied.model(NAME).run
    monkeypatch.setattr("pipeline.evaluation_log.log.warning", lambda message, *_: warnings.append(message))
    tracking.connect(copied).delete_run(evaluated.run_id)
    for run_id, cause in ((evaluated.run_id, "was deleted"), ("0" * 32, "has no run")):
        write_json(run_file, json.loads(run_file.read_text()) | {"run_id": run_id})
        page.unlink()
        report.run(copied, PARAMS, (NAME,))
        assert page.exists()
        assert cause in warnings.pop()


def drop_a_test_image(workspace):
    dataset = open_shards(workspace.shards)
    write_shards(replace(dataset, samples=dataset.samples[:-1]), workspace.shards)
    write_split(workspace.split, SPLIT | {"test": ["3.png"]})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda at: shutil.rmtree(at.model(NAME).evaluation), "missing.*lowlight evaluate dark-yolo"),
        (lambda at: shutil.rmtree(at.outputs / NAME), "missing.*lowlight train dark-yolo"),
        (lambda at: at.model(NAME).run.write_text("{"), "run.json is damaged"),
        (lambda at: at.model(NAME).history.write_text(""), "history.csv is damaged"),
        (lambda at: (at.model(NAME).evaluation / "test_detections.npz").write_bytes(b""), "evaluation is damaged"),
        (lambda at: write_model(at.model(NAME).weights, "yolov8n"), "not of its present weights"),
        (
            lambda at: write_split(at.split, SPLIT | {"train": ["0.png", "2.png"], "val": ["1.png"]}),
            "trained on other data",
        ),
        (lambda at: write_split(at.split, SPLIT | {"test": ["3.png"]}), "made for other data"),
        (drop_a_test_image, "another test split"),
    ],
)
def test_missing_damaged_or_stale_results_are_named_and_the_old_page_stays(copied, change, message):
    before = (copied.outputs / "report.html").read_bytes()
    change(copied)
    with pytest.raises(UserError, match=message):
        report.run(copied, PARAMS, (NAME,))
    assert (copied.outputs / "report.html").read_bytes() == before
