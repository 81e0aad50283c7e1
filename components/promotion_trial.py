"""Runs two exported models on the validation images that neither has seen, as users would get them."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from components.data.dataset import Dataset, Sample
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


@dataclass(frozen=True, eq=False)
class _Treated(Dataset):
    condition: Condition

    def image(self, sample: Sample) -> NDArray[np.uint8]:
        return np.asarray(cv2.LUT(super().image(sample), self.condition.table()), np.uint8)


def _latencies_ms(models: list[Path], dataset: Dataset, timed_images: int) -> list[float]:
    """The models take turns at each image and their best turns count, so that other work hardly sways the result."""
    detectors = [open_detector(model) for model in models]
    images = map(dataset.image, dataset.samples[:: max(len(dataset.samples) // timed_images, 1)][:timed_images])
    times = [[[median_latency_ms(each, [image]) for each in detectors] for _ in range(_TURNS)] for image in images]
    return np.median(np.min(times, axis=1), axis=0).tolist()


def try_models(models: list[Path], dataset: Dataset, gate: GateConfig, timed_images: int) -> list[Showing]:
    plain = dataset.name, dataset.classes, dataset.category_ids, dataset.samples, dataset.encoded
    showings = []
    for model, latency_ms in zip(models, _latencies_ms(models, dataset, timed_images), strict=True):
        detector = open_detector(model, threads=1)
        treated = {name: detect_with_onnx(detector, _Treated(*plain, kind)) for name, kind in gate.conditions.items()}
        showings.append(Showing(detector.classes, detect_with_onnx(detector, dataset), treated, latency_ms))
    return showings
