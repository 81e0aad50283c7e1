"""A trained model's figures, in the units of the papers' tables."""

import tempfile
from pathlib import Path

import numpy as np

from components.data.cache import decode_dataset
from components.data.dataset import Dataset
from components.evaluation.inference import detect_images
from components.evaluation.scoring import mean_average_precision
from components.hardware import best_device
from components.lighting import Condition
from components.serving.export import export_onnx
from components.serving.latency import median_latency_ms
from components.serving.runtime import OnnxDetector
from models.complexity import complexity
from models.fuse import fused
from models.weights import TrainedModel, save_weights

_PAPERS_IMAGE_SIZE = 640


def accuracy(model: TrainedModel, test: Dataset, condition: Condition, cache_folder: Path) -> dict[str, float]:
    decoded = decode_dataset(test, model.image_size, cache_folder)
    detections = detect_images(fused(model.detector), test, decoded, best_device(), condition=condition)
    map50, map50_95 = mean_average_precision(test, detections)
    return {"map50": 100 * map50, "map50_95": 100 * map50_95}


def size(model: TrainedModel) -> dict[str, float]:
    counts = complexity(model.detector, _PAPERS_IMAGE_SIZE)
    return {
        "parameters": counts.parameters / 1e6,
        "all_parameters": (counts.parameters + counts.enhancer_parameters) / 1e6,
        "gflops": counts.gflops,
        "size_mb": sum(tensor.nbytes for tensor in model.detector.state_dict().values()) / 1e6,
    }


def speed(model: TrainedModel, dataset: Dataset, timed_images: int) -> tuple[float, str]:
    """Images a second, one at a time, as the exported model serves them; and ONNX Runtime's provider."""
    with tempfile.TemporaryDirectory() as scratch:
        save_weights(weights := Path(scratch, "model.safetensors"), model)
        detector = OnnxDetector(export_onnx(weights))
    positions = np.unique(np.linspace(0, len(dataset.samples) - 1, timed_images).astype(int))
    latency = median_latency_ms(detector, (dataset.image(dataset.samples[position]) for position in positions))
    return 1000 / latency, detector.session.get_providers()[0].removesuffix("ExecutionProvider")
