"""Measures one trained model: accuracy on validation and test, under each lighting condition, and cost."""

import logging
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from tqdm import tqdm

from components.data.cache import decode_dataset
from components.data.dataset import Dataset
from components.errors import UserError
from components.evaluation.config import EvaluateConfig
from components.evaluation.detections import Detections
from components.evaluation.inference import UNCHANGED, detect_images
from components.evaluation.matching import match
from components.evaluation.operating_point import best_confidence
from components.evaluation.scoring import mean_average_precision
from components.evaluation.stored import FORMAT_VERSION
from components.evaluation.summary import summarise
from components.hardware import best_device
from components.lighting import Condition, LightingConditions
from components.serving.export import export_onnx, read_weights, with_confidence
from components.serving.latency import median_latency_ms
from components.serving.model_files import DEFAULT_CONFIDENCE
from components.serving.runtime import OnnxDetector
from models.complexity import complexity
from models.fuse import fused
from models.weights import TrainedModel

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Measured:
    results: dict[str, Any]  # the content of results.json
    detections: dict[str, Detections]  # by subset
    onnx: bytes


def _check(model: TrainedModel, subsets: dict[str, Dataset]) -> None:
    for subset, dataset in subsets.items():
        if dataset.classes != model.classes:
            raise UserError(
                f"{model.name} was trained on other classes ({', '.join(model.classes):.200}) than the data has "
                f"({', '.join(dataset.classes):.200}). Run `dvc repro` to train it again."
            )
        if all(sample.crowd.all() for sample in dataset.samples):
            raise UserError(
                f"The {subset} split has no labelled objects in its {len(dataset.samples)} images, so it cannot be "
                "scored. Give it a larger share in data.split, or label more images."
            )


def _serving_cost(onnx: bytes, dataset: Dataset, timed_images: int) -> dict[str, Any]:
    detector = OnnxDetector(onnx)
    positions = np.unique(np.linspace(0, len(dataset.samples) - 1, timed_images).astype(int))
    latency = median_latency_ms(detector, (dataset.image(dataset.samples[position]) for position in positions))
    provider = detector.session.get_providers()[0].removesuffix("ExecutionProvider")
    return {
        "size_mb": round(len(onnx) / 1e6, 3),
        "latency_ms": round(latency, 2),
        "fps": round(1000 / latency, 1),
        "runtime": f"ONNX Runtime, {provider}, {cv2.getNumberOfCPUs()} cores",
    }


def measure(
    weights: Path,
    val: Dataset,
    test: Dataset,
    conditions: LightingConditions,
    config: EvaluateConfig,
    seed: int,
    cache_folder: Path,
) -> Measured:
    model, subsets = read_weights(weights), {"val": val, "test": test}
    _check(model, subsets)
    device, onnx = best_device(), export_onnx(weights)
    # On a CPU, ONNX Runtime is faster than PyTorch.
    detector = OnnxDetector(onnx, threads=1) if device.type == "cpu" else fused(model.detector)
    decoded = {name: decode_dataset(dataset, model.image_size, cache_folder) for name, dataset in subsets.items()}
    sweeps = {
        kind: {value: Condition(**{kind: value}) for value in sorted(values or [1.0])}
        for kind, values in asdict(conditions).items()
    }
    changed = {condition for sweep in sweeps.values() for condition in sweep.values()} - {UNCHANGED}

    log.info("Evaluating %s on %d validation and %d test images", model.name, len(val.samples), len(test.samples))
    images = len(val.samples) + len(test.samples) * (1 + len(changed))
    with tqdm(total=images, desc=f"evaluating {model.name}", unit="image", disable=None, leave=False) as progress:

        def detect(subset: str, condition: Condition = UNCHANGED) -> Detections:
            return detect_images(detector, subsets[subset], decoded[subset], device, None, condition, progress.update)

        detections = {"val": detect("val")}
        start = time.perf_counter()
        detections["test"] = detect("test")
        batch_fps = len(test.samples) / (time.perf_counter() - start)
        maps = {condition: mean_average_precision(test, detect("test", condition)) for condition in changed}

    matches = {name: match(dataset, detections[name]) for name, dataset in subsets.items()}
    confidence = best_confidence(matches["val"]) or DEFAULT_CONFIDENCE
    summaries = {name: summarise(subsets[name], matches[name], confidence, config.resamples, seed) for name in subsets}
    maps[UNCHANGED] = summaries["test"]["map50"], summaries["test"]["map50_95"]
    onnx = with_confidence(onnx, confidence)
    results = {
        "format_version": FORMAT_VERSION,
        "model": model.name,
        "dataset": test.name,
        "classes": model.classes,
        "image_size": model.image_size,
        "confidence": confidence,
        "cost": {
            **{key: round(value, 4) for key, value in complexity(model.detector, model.image_size)._asdict().items()},
            **_serving_cost(onnx, val, config.timed_images),
            "weights_mb": round(weights.stat().st_size / 1e6, 3),
            "batch_fps": round(batch_fps, 1),
            "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "CPU",
        },
        "conditions": {
            kind: [{"value": value, "map50": maps[each][0], "map50_95": maps[each][1]} for value, each in sweep.items()]
            for kind, sweep in sweeps.items()
        },
        **summaries,
    }
    return Measured(results, detections, onnx)
