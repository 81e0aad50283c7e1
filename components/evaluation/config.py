"""The `evaluate` section of the parameters."""

from dataclasses import dataclass

from components.errors import UserError


@dataclass(frozen=True)
class EvaluateConfig:
    resamples: int = 1000
    timed_images: int = 20

    def __post_init__(self) -> None:
        if self.resamples < 100:
            raise UserError(f"evaluate.resamples must be at least 100 for a 95% interval, not {self.resamples}")
        if self.timed_images < 1:
            raise UserError(f"evaluate.timed_images must be at least 1, not {self.timed_images}")
