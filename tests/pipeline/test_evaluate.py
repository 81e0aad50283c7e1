import csv
import hashlib
import json
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from ruamel.yaml import YAML

from components.data.shards import write_shards
from components.data.split_file import write_split
from components.errors import UserError
from components.evaluation import measure
from components.evaluation.config import EvaluateConfig
from components.evaluation.scoring import mean_average_precision
from components.evaluation.served import detect_with_onnx
from components.evaluation.stored import detections_path, read_detections, read_results
from components.files import write_json
from components.lighting import Condition, LightingConditions, write_treatment
from components.serving.export import export_onnx
from components.serving.model_files import open_detector
from components.serving.runtime import OnnxDetector
from pipeline import tracking
from pipeline.evaluation_log import log_evaluation
from pipeline.stages import evaluate
from pipeline.workspace import Workspace
from tests.detection_samples import CLASSES, picture, pictured, write_model

PARAMS = SimpleNamespace(seed=0, evaluate=EvaluateConfig(resamples=100, timed_images=2))
SPLIT = {"train": ["0.png"], "val": [f"{n}.png" for n in range(1, 7)], "test": [f"{n}.png" for n in range(7, 14)]}


def labelled_by(weights):
    """Pictures whose truth is the model's own detections above 0.1, so the right scores are known."""
    dataset = pictured([picture(seed, 300, 200) for seed in range(14)])
    [found] = detect_with_onnx([(OnnxDetector(export_onnx(weights), threads=1), Condition())], dataset, confidence=0.1)
    samples = []
    for position, sample in enumerate(dataset.samples):
        own = found[found.image == position]
        labels = {"boxes_xyxy": own.boxes_xyxy.astype(float), "labels": own.label, "crowd": np.zeros(len(own), bool)}
        samples.append(replace(sample, **labels, attributes={"size": ["<b>", "@a/../b"][position % 2]}))
    return replace(dataset, samples=tuple(samples))


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("workspace"))
    files = workspace.model("goi-yolo")
    dataset = labelled_by(write_model(files.weights))
    write_shards(dataset, workspace.shards)
    write_split(workspace.split, SPLIT)
    write_treatment(workspace.lighting_conditions, LightingConditions(gamma=(3.0, 1.0), contrast=()))
    passes, detect_images = [], measure.detect_images
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        patch.setattr(measure, "detect_images", lambda *given: passes.append(given) or detect_images(*given))
        client = tracking.connect(workspace)
        run_id = client.create_run(tracking.experiment_id(client, workspace, "test")).info.run_id
        tracking.lead_with(client, run_id, "accuracy/val_map50_95")
        trained_on = "".join(dataset.select(SPLIT[subset]).fingerprint for subset in ("train", "val"))
        write_json(files.run, {"run_id": run_id, "data_hash": hashlib.sha256(trained_on.encode()).hexdigest()})
        evaluate.run(workspace, PARAMS, "goi-yolo")
        yield SimpleNamespace(**locals(), results=read_results(files.evaluation))


def test_a_model_that_made_the_truth_scores_perfectly_until_the_light_changes(done):
    metrics = json.loads(done.files.metrics.read_text())
    for subset in ("val", "test"):
        assert metrics[subset] == pytest.approx(dict.fromkeys(["map50", "map50_95", "precision", "recall", "f1"], 1))
    assert metrics["confidence"] == pytest.approx(0.1, abs=0.002)
    assert open_detector(done.files.weights).confidence == metrics["confidence"]
    assert metrics["cost"]["size_mb"] == pytest.approx(done.files.onnx.stat().st_size / 1e6, abs=0.001)
    gamma, contrast = (
        {point["value"]: point["map50_95"] for point in sweep} for sweep in done.results["conditions"].values()
    )
    assert gamma[3] < 0.5 < gamma[1] == contrast[1] == metrics["test"]["map50_95"]
    assert len(done.passes) == 3


def test_the_stored_detections_give_the_stored_scores(done):
    for subset in ("val", "test"):
        detections = read_detections(detections_path(done.files.evaluation, subset))
        scores = mean_average_precision(done.dataset.select(SPLIT[subset]), detections)
        assert scores == pytest.approx((done.results[subset]["map50"], done.results[subset]["map50_95"]))


def test_dvc_knows_every_file_that_is_written(done):
    stage = YAML().load(Path(__file__).parents[2] / "dvc.yaml")["stages"]["evaluate"]["do"]
    entries = [entry for kind in ("outs", "metrics", "plots") for entry in stage[kind]]
    declared = {done.workspace.root / path.replace("${item}", "goi-yolo") for entry in entries for path in entry}
    assert declared == {done.files.metrics, done.files.onnx, *done.files.evaluation.iterdir()}


def test_odd_names_stay_text(done):
    assert tuple(done.results["classes"]) == CLASSES
    with (done.files.evaluation / "slices.csv").open(encoding="utf-8") as file:
        names = {(row["by"], row["name"]) for row in csv.DictReader(file)}
    assert {("class", "人"), ("class", "'=1+1"), ("size", "small"), ("image size", "'@a/../b")} <= names
    logged = done.client.get_run(done.run_id).data.metrics
    assert {"test_class/人", "test_class/cup _28_small_29_", "test_gamma/3", "cost/gflops"} <= set(logged)
    artifacts = {artifact.path for artifact in done.client.list_artifacts(done.run_id, "evaluation")}
    assert {"evaluation/confusion.png", "evaluation/examples.png", "evaluation/results.json"} <= artifacts


def test_logging_again_adds_only_what_changed(done):
    slower = done.results | {"cost": done.results["cost"] | {"latency_ms": 1e6}}
    for _ in range(2):
        log_evaluation(done.workspace, done.run_id, slower, done.files.evaluation)
    logged = done.client.get_run(done.run_id).data.metrics
    steps = {key: [point.step for point in done.client.get_metric_history(done.run_id, key)] for key in logged}
    assert steps == {key: [0] for key in logged} | {"cost/latency_ms": [0, 1], "accuracy/val_map50_95": [0, 0]}
    assert next(iter(logged.items())) == ("accuracy/val_map50_95", done.results["val"]["map50_95"])
    assert logged["cost/latency_ms"] == 1e6


def test_a_run_from_another_store_is_no_failure(done, monkeypatch):
    warnings = []
    monkeypatch.setattr("pipeline.evaluation_log.log.warning", lambda *message: warnings.append(message))
    log_evaluation(done.workspace, "0" * 32, done.results, done.files.evaluation)
    assert "has no run" in warnings[0][0]


def test_data_that_cannot_be_scored_is_refused_and_results_stay_whole(done, tmp_path):
    workspace = Workspace(shutil.copytree(done.workspace.root, tmp_path / "copy"))
    write_split(workspace.split, SPLIT | {"train": SPLIT["test"], "test": SPLIT["train"]})
    with pytest.raises(UserError, match="other data or another split"):
        evaluate.run(workspace, PARAMS, "goi-yolo")

    workspace.model("goi-yolo").run.unlink()
    unlabelled = replace(done.dataset, samples=pictured([picture(seed, 300, 200) for seed in range(14)]).samples)
    for dataset, split, message in [
        (unlabelled, SPLIT, "val split has no labelled objects"),
        (
            done.dataset,
            SPLIT | {"train": SPLIT["train"] + SPLIT["test"], "test": []},
            "test split has no labelled objects",
        ),
        (done.dataset, SPLIT | {"test": ["absent.png"]}, "made for other data"),
        (replace(done.dataset, classes=CLASSES[::-1]), SPLIT, "trained on other classes"),
    ]:
        write_shards(dataset, workspace.shards)
        write_split(workspace.split, split)
        with pytest.raises(UserError, match=message):
            evaluate.run(workspace, PARAMS, "goi-yolo")
    assert workspace.model("goi-yolo").metrics.read_bytes() == done.files.metrics.read_bytes()
