"""Runs two exported models on the validation images that neither has seen, as users would get them."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from tqdm import tqdm

from components.data.dataset import Dataset
from components.errors import UserError
from components.evaluation.served import detect_with_onnx
from components.lighting import Condition
from components.promotion import Showing
from components.promotion_config import GateConfig
from components.serving.latency import median_latency_ms
from components.serving.model_files import open_detector

_TURNS = 3


class TooFewImages(UserError):
    """The gate has too little to go by."""


def unseen(val: Dataset, trained_on: frozenset[str], gate: GateConfig) -> Dataset:
    """The images whose content is not in `trained_on`, if they are enough to judge by."""
    samples = tuple(sample for sample in val.samples if sample.digest not in trained_on)
    usable = sum(bool((~sample.crowd).any()) for sample in samples)
    if usable < gate.min_images:
        raise TooFewImages(
            f"only {usable} of the {len(val.samples)} validation images have objects and are new to both models, "
            f"and registry.gate.min_images is {gate.min_images}"
        )
    return replace(val, samples=samples)


def _latencies_ms(models: list[Path], dataset: Dataset, timed_images: int) -> list[float]:
    """The models take turns at each image and their best turns count, so that other work hardly sways the result."""
    detectors = [open_detector(model) for model in models]
    samples = dataset.samples[:: max(len(dataset.samples) // timed_images, 1)][:timed_images]
    images = map(dataset.image, tqdm(samples, "timing", unit="image", disable=None, leave=False))
    times = [[[median_latency_ms(each, [image]) for each in detectors] for _ in range(_TURNS)] for image in images]
    return np.median(np.min(times, axis=1), axis=0).tolist()


def try_models(models: list[Path], dataset: Dataset, gate: GateConfig, timed_images: int) -> list[Showing]:
    detectors, conditions = [open_detector(model, threads=1) for model in models], gate.conditions
    found = iter(detect_with_onnx(list(product(detectors, [Condition(), *conditions.values()])), dataset))
    return [
        Showing(detector.classes, next(found), {name: next(found) for name in conditions}, latency_ms)
        for detector, latency_ms in zip(detectors, _latencies_ms(models, dataset, timed_images), strict=True)
    ]
