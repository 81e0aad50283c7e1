"""From training to a champion that answers over HTTP, through the commands that users run."""

import base64
import json
import os
import subprocess
import sys
from contextlib import contextmanager

import cv2
import numpy as np
import pytest
import requests
import torch
from typer.testing import CliRunner

from components.data.cache import decode_dataset
from components.evaluation.bootstrap import paired_gain
from components.evaluation.inference import detect_images
from components.evaluation.matching import match
from models.weights import load_weights, save_weights
from pipeline.cli import app
from pipeline.registry.decisions import history
from pipeline.registry.store import Registry
from pipeline.subsets import open_subsets
from pipeline.tracking import connect
from pipeline.workspace import Workspace
from tests.registry_support import mlflow_server

pytestmark = pytest.mark.cluster

PARAMS = """
data: {source: lamps, split: "3:1:1"}
models: [yolov8n]
variants: {weak: {}, twin: {}}
augment: {evaluate: {gamma: [1.0], contrast: [1.0]}}
train: {epochs: 10, image_size: 64, batch_size: 8, mosaic_off_epochs: 10, validate_every: 10}
evaluate: {resamples: 200, timed_images: 5}
registry: {gate: {max_slowdown: null}}
"""
HIDDEN = ("torch", "models", "components", "pipeline", "ray", "dvc")


def draw_lamps(folder, count=160):
    """One red or green lamp on a dark, blotchy ground: a network learns it in a few hundred steps."""
    random = np.random.default_rng(0)
    for part in ("images", "labels"):
        (folder / part).mkdir(parents=True)
    (folder / "classes.txt").write_text("red\ngreen (人)\n", encoding="utf-8")
    for number in range(count):
        image = cv2.resize(random.integers(0, 70, (12, 12, 3), np.uint8), (96, 96), interpolation=cv2.INTER_CUBIC)
        width, height = random.integers(30, 50, 2)
        left, top, label = random.integers(96 - width), random.integers(96 - height), number % 2
        image[top : top + height, left : left + width, 2 - label] += 140
        cv2.imwrite(str(folder / "images" / f"lamp{number}x.png"), image)
        box = np.array([left + width / 2, top + height / 2, width, height]) / 96
        (folder / "labels" / f"lamp{number}x.txt").write_text(f"{label} {' '.join(map(str, box))}\n")


def lowlight(*arguments, status=0):
    result = CliRunner().invoke(app, list(arguments), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stdout


def nudged(workspace, change):
    """The trained model with `change` [sides, bins] added to the biases of its box outputs."""
    model = load_weights(workspace.model("yolov8n").weights)
    for level in model.detector.head.levels:
        level.box_output.bias.data += change.flatten()
    return model


def lucky_twin(workspace):
    """The first of some random nudges that happens to score higher on validation."""
    (val,) = open_subsets(workspace, "val")
    decoded = decode_dataset(val, 64, workspace.state / "decoded")
    changes = 0.1 * torch.randn(40, 4, 16, generator=torch.Generator().manual_seed(0))
    models = (nudged(workspace, change) for change in (0 * changes[0], *changes))
    tried = ((model, match(val, detect_images(model.detector, val, decoded, torch.device("cpu")))) for model in models)
    _, trained = next(tried)
    gains = ((model, paired_gain(matches, trained, 200, 0)["map50_95"]) for model, matches in tried)
    return next(model for model, gain in gains if gain.value > 0.001 and gain.low < -0.001)


def add_model(workspace, name, model):
    files = workspace.model(name)
    files.weights.parent.mkdir()
    save_weights(files.weights, model)
    run = json.loads(workspace.model("yolov8n").run.read_text())
    files.run.write_text(json.dumps(run | {"run_id": "0" * 32}))  # as if pulled from another store
    lowlight("evaluate", name)


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("journey"))
    workspace.params.write_text(PARAMS)
    draw_lamps(workspace.root / "lamps")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(workspace.root)
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        for command in ("download", "split", "augment", "train --in-process", "evaluate"):
            lowlight(*command.split())
        add_model(workspace, "weak", nudged(workspace, 3 * torch.eye(16)[[0] * 4]))  # its boxes shrink
        add_model(workspace, "twin", lucky_twin(workspace))
        yield workspace


@contextmanager
def served(workspace, address):
    """`mlflow models serve` on loopback, in a Python where this project and PyTorch cannot be imported."""
    elsewhere = workspace.root / "elsewhere"
    elsewhere.mkdir()
    (elsewhere / "sitecustomize.py").write_text(f"import sys\nsys.modules.update(dict.fromkeys({HIDDEN}))\n")
    environment = os.environ | {"PYTHONPATH": str(elsewhere), "MLFLOW_TRACKING_URI": connect(workspace).tracking_uri}
    hidden = subprocess.run([sys.executable, "-c", "import pipeline"], cwd=elsewhere, env=environment, check=False)
    assert hidden.returncode
    command = ["models", "serve", "-m", address, "--env-manager", "local"]
    with mlflow_server(command, "/ping", elsewhere, environment) as url:
        yield f"{url}/invocations"


def overlap(a, b):
    shared = np.prod((np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0))
    return shared / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - shared)


def test_promote_refuse_roll_back_and_serve(workspace):
    registry = Registry(connect(workspace), "lamps")
    lowlight("register", "weak")
    assert registry.aliases() == {"champion": 1}
    for _ in range(2):
        lowlight("register", "--set", "models=[weak, yolov8n]")
        assert registry.aliases() == {"champion": 1, "challenger": 2}
    assert "v2 yolov8n @challenger leads v1 weak @champion" in lowlight("compare")

    for _ in range(2):
        lowlight("promote")
        assert registry.aliases() == {"champion": 2}
    assert "worse than the champion" in lowlight("promote", "1", status=3)
    lowlight("register", "twin")
    for _ in range(2):
        assert "may be noise" in lowlight("promote", status=3)
        assert registry.aliases() == {"champion": 2, "challenger": 3}
    # The gate runs the exported models, and must find what `evaluate` found with PyTorch.
    evidence = history(registry)[-1].evidence
    evaluated = json.loads(workspace.model("yolov8n").metrics.read_text())["val"]["map50_95"]
    assert evidence["champion"]["score"] == pytest.approx(evaluated, abs=0.005)
    assert evidence["gain"]["low"] < 0 < evidence["gain"]["value"]

    lowlight("promote", "1", "--force", "--reason", "a drill")
    assert registry.aliases()["champion"] == 1
    for _ in range(2):
        lowlight("rollback")
        assert registry.aliases()["champion"] == 2
    assert sorted((past.number, past.version, past.action) for past in history(registry)) == [
        (1, 1, "first"),
        (2, 2, "promoted"),
        (3, 1, "refused"),
        (4, 3, "refused"),
        (5, 1, "forced"),
        (6, 1, "rolled back"),
        (6, 2, "restored"),
    ]

    (test,) = open_subsets(workspace, "test")
    samples = test.samples[:6]
    scales, paths = [1, 0.5, 2, 3, 10, 1.25], [workspace.root / f"asked{n}.{('png', 'jpg')[n % 2]}" for n in range(6)]
    for sample, scale, path in zip(samples, scales, paths, strict=True):
        cv2.imwrite(str(path), cv2.resize(test.image(sample)[..., ::-1], None, fx=scale, fy=scale))
    with served(workspace, "models:/lamps@champion") as url:
        rows = [{"image": base64.b64encode(path.read_bytes()).decode()} for path in paths]
        replies = [requests.post(url, json={key: rows}, timeout=60) for key in ("dataframe_records", "inputs")]
        broken = requests.post(url, json={"inputs": [rows[0], {"image": "AAAA"}]}, timeout=60)
    assert broken.status_code == 400 and "image 1: not a readable image" in broken.text
    records = replies[0].json()["predictions"]
    assert replies[1].json()["predictions"] == records

    for position, (sample, scale) in enumerate(zip(samples, scales, strict=True)):
        best = next(record for record in records if record["image"] == position)
        assert best["label"] == test.classes[sample.labels[0]]
        assert overlap(np.array(best["box"]), sample.boxes_xyxy[0] * scale) > 0.5
    named = [record | {"image": str(paths[record["image"]])} for record in records]
    for model in ("models:/lamps@champion", str(workspace.model("yolov8n").weights)):
        assert json.loads(lowlight("predict", model, *map(str, paths), "--json", "-")) == named
