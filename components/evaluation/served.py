"""Runs exported models over a dataset, as users would get them, with no PyTorch."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
from tqdm import tqdm

from components.data.dataset import Dataset
from components.evaluation.detections import Detections
from components.lighting import Condition
from components.serving.runtime import OnnxDetector


def detect_with_onnx(
    trials: Sequence[tuple[OnnxDetector, Condition]], dataset: Dataset, confidence: float = 0.001
) -> list[Detections]:
    """What each detector finds under its condition, from one decoding of each image.

    Labels are positions in the model's classes. This brings its own threads, so `threads=1` is fastest.
    """
    tables = {condition: condition.table() for _, condition in trials}

    def detect(position: int) -> list[Detections]:
        image = dataset.image(dataset.samples[position])
        treated = {condition: np.asarray(cv2.LUT(image, table), np.uint8) for condition, table in tables.items()}
        founds = (detector.detect(treated[condition], confidence) for detector, condition in trials)
        return [Detections(np.full(len(found.scores), position), *found) for found in founds]

    count = len(dataset.samples)
    with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
        by_image = tqdm(pool.map(detect, range(count)), "detecting", count, unit="image", disable=None, leave=False)
        return [Detections.concatenate(parts) for parts in zip(*by_image, strict=True)]
