"""Resolves `auto`: from the user's settings, the data, the model and the hardware to every number of a run."""

import math
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

from components.errors import UserError
from components.lighting import LightingRanges
from components.training.config import Auto, TrainConfig
from models.architecture import Architecture

LEAST_IMAGES_PER_WORKER = 8
Number = TypeVar("Number", int, float)


@dataclass(frozen=True)
class Augmentation:
    zoom: float = 0.5  # the scale is drawn from 1 ± zoom
    shift: float = 0.1  # of the image size
    hsv: tuple[float, float, float] = (0.015, 0.7, 0.4)  # each gain is drawn from 1 ± this
    lighting: LightingRanges | None = None


@dataclass(frozen=True)
class Recipe:
    """Everything, besides the data and the architecture, that decides the weights."""

    name: Literal["fast", "paper"]
    seed: int
    epochs: int
    image_size: int
    batch_size: int
    learning_rate: float
    mosaic_off_epochs: int
    enhancer_steps: int
    validate_every: int
    patience: int
    keep: Literal["best", "last"]
    init: str = ""  # the starting weights and their hash; empty from scratch
    augmentation: Augmentation = Augmentation()
    growth: tuple[float, ...] = (1.0,)  # the image size in each equal part of the run, as a share of the final one
    least_box_side: float = 0.0  # smaller boxes take anchors from a region of this size
    class_gain: float = 1.0  # of the class loss, over the papers' weight

    def image_size_at(self, epoch: int) -> int:
        # Counted back from the end, so that the shortest run still finishes at full size.
        share = self.growth[-1 - (self.epochs - 1 - epoch) * len(self.growth) // self.epochs]
        return max(64, round(self.image_size * share / 32) * 32)

    def steps_per_epoch(self, image_count: int) -> int:
        return math.ceil(image_count / self.batch_size)

    def validates_after(self, epochs_done: int) -> bool:
        return epochs_done % self.validate_every == 0 or epochs_done == self.epochs


def _chosen(value: Number | Auto, automatic: Number) -> Number:
    return automatic if isinstance(value, str) else value


def _fast(recipe: Recipe, ranges: LightingRanges) -> Recipe:
    # A short run cannot overfit, so heavy augmentation only slows it. Mosaic helps it too: it leaves no padding.
    strength = min(1.0, recipe.epochs / 100)
    hue, saturation, value = (gain * (1 + 2 * strength) / 3 for gain in Augmentation.hsv)
    augmentation = Augmentation(zoom=0.25 + 0.25 * strength, hsv=(hue, saturation, value), lighting=ranges)
    return replace(recipe, augmentation=augmentation, growth=(0.6, 0.8, 1.0), least_box_side=10.0, class_gain=3.0)


def resolve_recipe(
    config: TrainConfig, architecture: Architecture, ranges: LightingRanges, *, seed: int, demo: bool, gpus: int
) -> Recipe:
    paper = config.recipe == "paper"
    if demo:
        epochs, batch_size = (60 if paper else 12), 16
    elif paper:
        epochs, batch_size = (400, 32) if architecture.neck == "repgfpn" else (200, 16)
    else:
        epochs, batch_size = 200, 32 * min(gpus, 8) or 16
    epochs = _chosen(config.epochs, epochs)
    recipe = Recipe(
        name=config.recipe,
        seed=seed,
        epochs=epochs,
        image_size=_chosen(config.image_size, 128 if demo else 640),
        batch_size=_chosen(config.batch_size, batch_size),
        learning_rate=_chosen(config.learning_rate, 0.01),
        mosaic_off_epochs=_chosen(config.mosaic_off_epochs, min(10, round(epochs / 10))),
        enhancer_steps=0 if architecture.enhancer == "none" else _chosen(config.enhancer_steps, 100 if demo else 1000),
        validate_every=_chosen(config.validate_every, 1 if paper else max(4, epochs // 20)),
        patience=config.patience,
        keep=config.keep,
    )
    return recipe if paper else _fast(recipe, ranges)


def resolve_workers(workers: int | Auto, batch_size: int, gpus: int) -> int:
    """On a CPU one worker uses every core, so `auto` only spreads over GPUs."""
    if isinstance(workers, str):
        most = max(1, min(gpus, batch_size // LEAST_IMAGES_PER_WORKER))
        return max(count for count in range(1, most + 1) if batch_size % count == 0)
    if batch_size % workers:
        raise UserError(f"train.workers ({workers}) must divide the global batch size ({batch_size}) evenly")
    return workers
