"""The `train` section of params.yaml, as the user wrote it."""

from dataclasses import dataclass
from typing import Literal

from components.errors import UserError

Auto = Literal["auto"]
LARGEST_IMAGE_SIZE = 4096
LARGEST_BATCH = 4096


def named_weights(init: str | None) -> str | None:
    """`train.init`, or None for each way of saying "from scratch"."""
    return init if init and init.lower() != "none" else None


@dataclass(frozen=True)
class TrainConfig:
    recipe: Literal["fast", "paper"] = "fast"
    init: str | None = None
    epochs: int | Auto = "auto"
    image_size: int | Auto = "auto"
    batch_size: int | Auto = "auto"
    learning_rate: float | Auto = "auto"
    mosaic_off_epochs: int | Auto = "auto"
    enhancer_steps: int | Auto = "auto"
    validate_every: int | Auto = "auto"
    patience: int = 100
    keep: Literal["best", "last"] = "best"
    workers: int | Auto = "auto"
    compile: bool | Auto = "auto"
    deterministic: bool = False

    def __post_init__(self) -> None:
        least = {"epochs": 1, "image_size": 64, "batch_size": 1, "validate_every": 1, "patience": 1, "workers": 1}
        most = {"image_size": LARGEST_IMAGE_SIZE, "batch_size": LARGEST_BATCH}
        for name in (*least, "mosaic_off_epochs", "enhancer_steps"):
            value = getattr(self, name)
            if value != "auto" and value < least.get(name, 0):
                raise UserError(f"train.{name} must be at least {least.get(name, 0)}, not {value}")
            if value != "auto" and value > most.get(name, value):
                raise UserError(f"train.{name} must be at most {most[name]}, not {value}")
        if self.image_size != "auto" and self.image_size % 32:
            below = self.image_size // 32 * 32
            raise UserError(
                f"train.image_size must be a multiple of 32, such as {below} or {below + 32}, not {self.image_size}"
            )
        if self.learning_rate != "auto" and not 0 < self.learning_rate < float("inf"):
            raise UserError(f"train.learning_rate must be above 0, not {self.learning_rate}")
