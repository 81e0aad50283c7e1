"""Files as release 0.1.0 wrote them, which every later release must open. A new format adds a sample; none is remade.

Their large tensors repeat a few hundred random numbers, so that they compress. test_shards.py opens the shards'.
"""

import tarfile
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pytest
import torch

from components.data.duplicates import signature
from components.data.picture_hashes import copies_among, picture_hashes
from components.serving.model_files import open_detector
from components.training.checkpoints import load_checkpoint
from components.training.loop import train
from models.weights import load_weights
from pipeline.registry.package import read_package
from pipeline.training.runs import Request, open_run
from tests.detection_samples import png
from tests.training_support import job_for


def unpacked(name, folder):
    with tarfile.open(Path(__file__).parent / "stored-formats" / f"{name}.tar.xz") as archive:
        archive.extractall(folder)
    return folder


@pytest.mark.parametrize(
    ("name", "mean_box", "mean_scores"),
    [
        ("dark-yolo", [-30.981, 27.243, 61.798, 85.623], [0.66903, 0.15989, 0.03057, 0.67509]),
        ("goi-yolo", [25.507, 21.484, 51.796, 44.018], [0.08384, 0.04701, 0.01402, 0.14521]),
    ],
)
def test_weights_of_format_1_give_the_same_boxes_and_scores(name, mean_box, mean_scores, tmp_path):
    model = load_weights(unpacked("weights-format-1", tmp_path) / f"{name}.safetensors")
    assert (model.name, model.image_size, model.category_ids) == (name, 96, (1, 3, 90, 91))
    assert model.classes == ("cup (small)", "人", "=1+1", "$x^$")
    with torch.no_grad():
        (boxes_xyxy,), (scores,) = model.detector.detect((torch.arange(3 * 64 * 64) * 7 % 256 / 255).view(1, 3, 64, 64))
    one_of_each_stride = [27, 70, 83]
    assert boxes_xyxy[one_of_each_stride].mean(0).tolist() == pytest.approx(mean_box, abs=0.05)
    assert scores.mean(0).tolist() == pytest.approx(mean_scores, abs=0.001)


def test_a_run_of_format_1_is_resumed_from_its_checkpoint(tmp_path):
    """As `train --resume` does after an upgrade. The sample is the folder of a run that stopped after epoch 1 of 2."""
    job, runs = job_for(tmp_path, "goi-yolo", images=4, epochs=2), unpacked("checkpoint-format-1", tmp_path / "runs")
    request = Request("later", job.architecture, job.recipe, job.train.classes, "rectangles", False)
    store = open_run(str(runs), request, resume="goi-yolo-6c186f68535e").store
    stored, stem = load_checkpoint(store), "backbone.stem.conv.weight"
    firsts = [stored.part(part)[stem].flatten()[0].item() for part in ("model", "average", "kept", "momentum")]
    assert firsts == [-0.0703125, -0.056884765625, -0.025390625, 0.00090789794921875]

    trained = []
    train(job, store, trained.append)
    final = load_checkpoint(store)
    assert [record.epoch for record in trained] == [2] and final.progress.finished
    assert final.progress.history[0].loss_box == pytest.approx(3.558837)
    assert final.progress.updates == final.tensors["step/updates"] == 2
    # One small step from the stored weights, and with the stored moments: these are over 1,024, and new ones are 0.
    assert 0 < (final.part("model")[stem] - stored.part("model")[stem]).abs().max() < 0.02
    assert min(moment.min() for moment in final.part("second_moment").values()) > 1000


def test_a_registered_model_of_format_1_serves_and_knows_its_training_image(tmp_path):
    """Its network is two constants: one box, with a score of 0.5."""
    package = read_package(unpacked("package-format-1", tmp_path), "the sample")
    image = (np.arange(32 * 32 * 3) ** 2 % 251).astype(np.uint8).reshape(32, 32, 3)
    records = [{"image": 0, "label": "人", "score": 0.5, "box": [0, 0, 12, 20]}]
    assert open_detector(package.onnx).predict(png(image), 0) == records
    assert mlflow.pyfunc.load_model(str(tmp_path)).predict({"image": [png(image)]}) == records

    pictures = {"same": image, "mirrored": image[:, ::-1].copy(), "upside down": image[::-1].copy()}
    hashes = dict(zip(pictures, picture_hashes(np.stack([signature(each) for each in pictures.values()])), strict=True))
    assert copies_among(hashes, package.trained_on.values(), similarity=0.99) == {"same", "mirrored"}
