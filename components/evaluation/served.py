"""Runs an exported model over a dataset, as users would get it, with no PyTorch."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
from tqdm import tqdm

from components.data.dataset import Dataset
from components.evaluation.detections import Detections
from components.serving.runtime import OnnxDetector


def detect_with_onnx(detector: OnnxDetector, dataset: Dataset, confidence: float = 0.001) -> Detections:
    """Labels are positions in the model's classes. This brings its own threads, so `threads=1` is fastest."""

    def detect(position: int) -> Detections:
        found = detector.detect(dataset.image(dataset.samples[position]), confidence)
        return Detections(np.full(len(found.scores), position), *found)

    count = len(dataset.samples)
    with ThreadPoolExecutor(cv2.getNumberOfCPUs()) as pool:
        parts = pool.map(detect, range(count))
        return Detections.concatenate(tqdm(parts, "detecting", count, unit="image", disable=None, leave=False))
