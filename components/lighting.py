"""The gamma and contrast treatment: the ranges that training draws from and the fixed evaluation conditions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from components.errors import UserError


@dataclass(frozen=True)
class Condition:
    """out = contrast × in^gamma, on the 0 to 1 scale."""

    gamma: float = 1.0
    contrast: float = 1.0

    def table(self) -> NDArray[np.uint8]:
        """The new value of each 8-bit value."""
        levels = self.contrast * (np.arange(256) / 255) ** self.gamma
        return np.rint(255 * levels.clip(0, 1)).astype(np.uint8)


@dataclass(frozen=True)
class LightingRanges:
    probability: float = 0.5
    gamma: tuple[float, float] = (0.5, 2.0)
    contrast: tuple[float, float] = (0.4, 1.0)

    def __post_init__(self) -> None:
        if not 0 <= self.probability <= 1:
            raise UserError(f"augment.train.probability must be between 0 and 1, not {self.probability}")
        for name, (low, high) in (("gamma", self.gamma), ("contrast", self.contrast)):
            if not 0 < low <= high:
                raise UserError(f"augment.train.{name} must be [low, high] with 0 < low <= high, not [{low}, {high}]")


@dataclass(frozen=True)
class LightingConditions:
    gamma: tuple[float, ...] = (0.5, 1.0, 1.5, 2.0)
    contrast: tuple[float, ...] = (0.4, 0.6, 0.8, 1.0)

    def __post_init__(self) -> None:
        for name, values in (("gamma", self.gamma), ("contrast", self.contrast)):
            if not all(value > 0 for value in values):
                raise UserError(f"augment.evaluate.{name} takes values above 0, not {list(values)}")


@dataclass(frozen=True)
class AugmentConfig:
    train: LightingRanges = LightingRanges()
    evaluate: LightingConditions = LightingConditions()
