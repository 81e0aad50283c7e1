"""The gamma and contrast treatment: the ranges that training draws from and the fixed evaluation conditions."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from components.errors import UserError
from components.files import write_json

FORMAT_VERSION = 1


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
            if not 0 < low <= high < np.inf:
                raise UserError(f"augment.train.{name} must be [low, high] with 0 < low <= high, not [{low}, {high}]")


@dataclass(frozen=True)
class LightingConditions:
    gamma: tuple[float, ...] = (0.5, 1.0, 1.5, 2.0)
    contrast: tuple[float, ...] = (0.4, 0.6, 0.8, 1.0)

    def __post_init__(self) -> None:
        for name, values in (("gamma", self.gamma), ("contrast", self.contrast)):
            if not all(0 < value < np.inf for value in values):
                raise UserError(f"augment.evaluate.{name} takes values above 0, not {list(values)}")


@dataclass(frozen=True)
class AugmentConfig:
    train: LightingRanges = LightingRanges()
    evaluate: LightingConditions = LightingConditions()


Treatment = TypeVar("Treatment", LightingRanges, LightingConditions)


def write_treatment(path: Path, treatment: LightingRanges | LightingConditions) -> None:
    write_json(path, {"format_version": FORMAT_VERSION, **asdict(treatment)})


def _read_treatment(path: Path, kind: type[Treatment]) -> Treatment:
    try:
        stored = dict(json.loads(path.read_bytes()))
        if (version := stored.pop("format_version")) != FORMAT_VERSION:
            raise ValueError(f"it has format version {version}, and this release reads {FORMAT_VERSION}")
        fields: dict = {key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()}
        return kind(**fields)
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} cannot be read ({error}). Run `lowlight augment` again.") from error


def read_ranges(path: Path) -> LightingRanges:
    return _read_treatment(path, LightingRanges)


def read_conditions(path: Path) -> LightingConditions:
    return _read_treatment(path, LightingConditions)
