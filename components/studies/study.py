"""A paper's table as data: what each row trains, how it is scored, and what the paper printed."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from components.lighting import Condition
from models.architecture import Architecture


class Column(NamedTuple):
    title: str
    digits: int
    is_measured: bool  # whether it varies from seed to seed


# In the units that the papers print: percent, millions, dB.
COLUMNS = {
    "map50": Column("mAP50", 1, True),
    "map50_95": Column("mAP50-95", 1, True),
    "kept": Column("mAP50 kept, %", 0, True),
    "psnr": Column("PSNR, dB", 2, True),
    "ssim": Column("SSIM", 3, True),
    "parameters": Column("Parameters, M", 2, False),
    "all_parameters": Column("Parameters with enhancer, M", 2, False),
    "gflops": Column("GFLOPs", 1, False),
    "size_mb": Column("Weights, MB", 1, False),
    "fps": Column("FPS", 0, False),
}


class PublicDataset(NamedTuple):
    name: str
    images: int
    classes: int


EXDARK = PublicDataset("ExDark", 7363, 12)
DARK_FACE = PublicDataset("DARK FACE", 6000, 1)


@dataclass(frozen=True)
class Paper:
    name: str
    epochs: int
    batch_size: int
    learning_rate: float = 0.01
    image_size: int = 640  # what its GFLOPs imply


@dataclass(frozen=True)
class Row:
    label: str
    architecture: Architecture | None  # None for a model that is not ours, which joins through its detections
    printed: tuple[float | None, ...]  # the paper's figures, in the order of the study's columns
    batch_size: int | None = None
    condition: Condition = field(default_factory=Condition)
    against: str | None = None  # the row that it is compared with, if not the study's baseline


@dataclass(frozen=True)
class Study:
    name: str
    title: str
    paper: Paper
    table: int
    columns: tuple[str, ...]  # rows are compared on the first
    baseline: str
    rows: tuple[Row, ...]
    kind: Literal["detectors", "comparison", "enhancers"] = "detectors"  # a comparison takes outside detectors
    dataset: PublicDataset = EXDARK
    split: str | None = "8:1:1"  # None where the paper does not say
    notes: tuple[str, ...] = ()

    @property
    def own_rows(self) -> list[Row]:
        return [row for row in self.rows if row.architecture]
