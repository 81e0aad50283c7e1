"""What a reader gives: labels as their files state them, before any image is opened."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from components.data import limits
from components.errors import UserError

Corners = tuple[float, float, float, float]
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
    subsets: dict[str, str] = field(default_factory=dict)  # by image, for those that have no record


def check_box_count(count: int, file: str) -> None:
    if count > limits.BOXES_PER_IMAGE:
        raise UserError(f"{file} has {count:,} boxes for one image, over the limit of {limits.BOXES_PER_IMAGE:,}.")


def enclosing(corners: Corners, degrees: float) -> Corners:
    """The upright box around one that is turned about its centre, as CVAT lets a rectangle be."""
    if not degrees:
        return corners
    x1, y1, x2, y2 = corners
    cosine, sine = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    x, y, across, down = (x1 + x2) / 2, (y1 + y2) / 2, abs(x2 - x1) / 2, abs(y2 - y1) / 2
    across, down = across * cosine + down * sine, across * sine + down * cosine
    return x - across, y - down, x + across, y + down


def as_rows(rows: Sequence[Row]) -> NDArray[np.float64]:
    return np.array(rows, np.float64).reshape(-1, 7)


def relabel(records: list[Record], new_labels: Sequence[int]) -> None:
    table = np.array(new_labels, np.float64)
    for record in records:
        record.rows[:, 4] = table[record.rows[:, 4].astype(np.int64)]
