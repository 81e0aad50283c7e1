"""The `registry.gate` section of the parameters: what a challenger must show to replace the champion."""

from dataclasses import dataclass

from components.errors import UserError
from components.lighting import Condition


@dataclass(frozen=True)
class GateConfig:
    min_gain: float = 0.0
    min_images: int = 10
    max_fall: float = 0.05
    min_objects: int = 10
    attributes: tuple[str, ...] = ("lighting",)
    gamma: tuple[float, ...] = (2.0,)
    contrast: tuple[float, ...] = (0.4,)
    max_slowdown: float | None = 3.0
    max_latency_ms: float | None = None

    def __post_init__(self) -> None:
        for key, value, lowest in (("min_gain", self.min_gain, -1), ("max_fall", self.max_fall, 0)):
            if not lowest <= value <= 1:
                raise UserError(f"registry.gate.{key} runs from {lowest} to 1, where 0.05 is 5 points; it is {value:g}")
        for key in ("min_images", "min_objects", "gamma", "contrast", "max_slowdown", "max_latency_ms"):
            given = getattr(self, key)
            for value in given if isinstance(given, tuple) else (given,):
                if value is not None and value <= 0:
                    raise UserError(f"registry.gate.{key} must be above 0, not {value:g}")

    @property
    def conditions(self) -> dict[str, Condition]:
        gammas = {f"gamma {value:g}": Condition(gamma=value) for value in self.gamma}
        return gammas | {f"contrast {value:g}": Condition(contrast=value) for value in self.contrast}
