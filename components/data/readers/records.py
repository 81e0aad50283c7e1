"""What a reader gives: labels as their files state them, before any image is opened."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from components.data import limits
from components.errors import UserError

Row = tuple[float, float, float, float, int, bool, int]  # x1, y1, x2, y2, label, crowd, line


@dataclass(slots=True)
class Record:
    image: str  # its name among the source's files
    label_file: str
    rows: NDArray[np.float64]  # [boxes, 7], each a Row
    stated_size: tuple[int, int] | None = None  # width, height
    subset: str | None = None
    attributes: dict[str, str] = field(default_factory=dict)


@dataclass
class Labels:
    classes: Sequence[str]
    records: list[Record]
    category_ids: Sequence[int] | None = None  # by default 1, 2, ...
    fractions: bool = False  # coordinates are fractions of the image, not pixels
    upright: bool = True  # labels follow the EXIF rotation, where no stated size decides
    place: str = "line {}"  # how a row's last column is shown
    lists_images: bool = False  # the format names every image, so an image that it omits is not a background
    short_names: bool = False  # folders mean nothing, so a sample is named by its file alone
    # For images without a label file:
    subsets: dict[str, str] = field(default_factory=dict)


def check_box_count(count: int, file: str) -> None:
    if count > limits.BOXES_PER_IMAGE:
        raise UserError(f"{file} has {count:,} boxes for one image, over the limit of {limits.BOXES_PER_IMAGE:,}.")


def as_rows(rows: Sequence[Row]) -> NDArray[np.float64]:
    return np.array(rows, np.float64).reshape(-1, 7)


def relabel(records: list[Record], new_labels: Sequence[int]) -> None:
    table = np.array(new_labels, np.float64)
    for record in records:
        record.rows[:, 4] = table[record.rows[:, 4].astype(np.int64)]
