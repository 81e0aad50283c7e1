import json
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

from components.data.cache import decode_dataset
from components.evaluation.inference import detect_images
from components.evaluation.served import detect_with_onnx
from components.lighting import Condition
from components.promotion_config import GateConfig
from components.promotion_trial import try_models
from components.serving.export import export_onnx
from components.serving.gathered_sampling import sample_by_gathering
from components.serving.runtime import OnnxDetector, suppress
from models.fuse import fused
from models.nms import non_maximum_suppression
from models.weights import load_weights
from tests.detection_samples import CATEGORY_IDS, CLASSES, picture, pictured, write_model


@pytest.fixture(scope="module", params=["dark-yolo", "goi-yolo", "yolov8n"])
def exported(request, tmp_path_factory):
    weights = write_model(tmp_path_factory.mktemp("export") / "model.safetensors", request.param)
    return weights, export_onnx(weights, confidence=0.4)


def test_onnx_runtime_equals_pytorch_at_any_batch_and_shape(exported):
    network, session = load_weights(exported[0]).detector, OnnxDetector(exported[1], threads=1).session
    for batch, width, height in ((1, 96, 96), (3, 64, 160), (1, 32, 32)):
        images = np.stack([picture(n, width, height) for n in range(batch)]).transpose(0, 3, 1, 2) / np.float32(255)
        with torch.no_grad():
            expected_boxes, expected_scores = network.detect(torch.from_numpy(images))
        boxes, scores = session.run(None, {"images": images})
        assert expected_scores.std() > 0.005
        np.testing.assert_allclose(boxes, expected_boxes, atol=0.005)
        np.testing.assert_allclose(scores, expected_scores, atol=1e-4)


def test_serving_finds_what_validation_finds(exported, tmp_path):
    dataset = pictured([picture(0, 200, 110), picture(1, 47, 80)])
    network = fused(load_weights(exported[0]).detector)
    validated = detect_images(network, dataset, decode_dataset(dataset, 96, tmp_path), torch.device("cpu"))
    [served] = detect_with_onnx([(OnnxDetector(exported[1], threads=1), Condition())], dataset)
    # Rounding may swap two rows whose scores nearly tie.
    rows = [
        np.column_stack([each.image, each.label, each.boxes_xyxy, 100 * each.score]) for each in (validated, served)
    ]
    assert len(served) == len(validated) > 100
    assert np.abs(rows[0][:, None] - rows[1]).max(2).min(1).max() < 0.05


@pytest.mark.parametrize("exported", ["goi-yolo"], indirect=True)
def test_the_file_is_valid_repeatable_and_describes_itself(exported, tmp_path):
    weights, content = exported
    onnx.checker.check_model(content, full_check=True)
    (tmp_path / "copy").write_bytes(weights.read_bytes())
    assert export_onnx(tmp_path / "copy", confidence=0.4) == content
    assert not any(
        str(folder).encode() in content for folder in (weights.parent, Path(torch.__file__).parent, "models/")
    )
    detector = OnnxDetector(content)
    assert (tuple(detector.classes), detector.image_size, detector.confidence) == (CLASSES, 96, 0.4)
    assert tuple(detector.metadata["category_ids"]) == CATEGORY_IDS

    model = onnx.load_model_from_string(content)
    assert "GridSample" not in {node.op_type for node in model.graph.node}
    for metadata, message in (({"lowlight": json.dumps({"format_version": 2})}, "version 2"), ({}, "lowlight export")):
        onnx.helper.set_model_props(model, metadata)
        with pytest.raises(ValueError, match=message):
            OnnxDetector(model.SerializeToString())


def test_gathering_equals_grid_sample_inside_and_outside_the_map():
    torch.manual_seed(0)
    maps, grid = torch.randn(3, 4, 5, 7), torch.rand(3, 20, 30, 2) * 3 - 1.5
    expected = torch.nn.functional.grid_sample(maps, grid, padding_mode="border", align_corners=False)
    torch.testing.assert_close(sample_by_gathering(maps, grid), expected)


@pytest.mark.parametrize("seed", range(8))
def test_the_two_suppressions_are_equal(seed):
    random = np.random.default_rng(seed)
    # Whole pixels and two decimals make ties of overlap and of score.
    corners = random.integers(0, 12 * (seed + 1), (900, 2))
    boxes = np.hstack([corners, corners + random.integers(0, 40, (900, 2))]).astype(np.float32)
    boxes[5] = np.nan
    scores = (random.random((900, 3)) ** 4).round(2).astype(np.float32)
    options = {"confidence": [0.001, 0.3][seed % 2], "candidates": [30_000, 250][seed % 3 == 2]}
    batched = non_maximum_suppression(torch.from_numpy(boxes)[None], torch.from_numpy(scores)[None], **options)
    for served, validated in zip(suppress(boxes, scores, **options), batched[1:], strict=True):
        assert len(served) > 50
        assert np.array_equal(served, validated)


def test_the_gate_sees_each_model_under_each_condition(tmp_path):
    gate, images = GateConfig(), [picture(seed) for seed in range(3)]
    models = [tmp_path / f"{seed}.onnx" for seed in range(2)]
    for seed, path in enumerate(models):
        path.write_bytes(export_onnx(write_model(path.with_suffix(".safetensors"), "yolov8n", seed)))
    for path, showing in zip(models, try_models(models, pictured(images), gate, timed_images=1), strict=True):
        detector, shown = OnnxDetector(path, threads=1), {"plain": showing.detections, **showing.treated}
        for name, condition in {"plain": Condition(), **gate.conditions}.items():
            expected = [detector.detect(condition.table()[image], 0.001).scores for image in images]
            assert np.array_equal(shown[name].score, np.concatenate(expected))
