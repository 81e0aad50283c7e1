"""Turns a record's rows into boxes within the image, and reports each change."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from components.data.problems import Kind, Problems
from components.data.readers.records import Labels, Record

# Fractions saved with a few decimals overrun by this much without anyone having drawn it so.
_ROUNDING_PIXELS = 0.01
_ROUNDING_FRACTION = 1e-4


@dataclass(frozen=True, slots=True)
class Mended:
    rows: NDArray[np.float64]  # [boxes, 7] in pixels
    misfits: int  # boxes that were reversed, or lost over a quarter of their area


def mend(record: Record, labels: Labels, width: int, height: int, problems: Problems) -> Mended:
    rows = record.rows.copy()
    size = np.array([width, height, width, height], np.float64)
    if labels.fractions:
        rows[:, :4] *= size
    stated = rows[:, :4].copy()
    low, high = np.minimum(stated[:, :2], stated[:, 2:]), np.maximum(stated[:, :2], stated[:, 2:])
    ordered = np.hstack([low, high])
    rows[:, :4] = clipped = ordered.clip(0, size)
    area, clipped_area = (high - low).prod(1), (clipped[:, 2:] - clipped[:, :2]).prod(1)
    kept = clipped_area > 0
    reversed_ = (ordered != stated).any(1)
    overrun = (abs(ordered - clipped) > (size * _ROUNDING_FRACTION if labels.fractions else _ROUNDING_PIXELS)).any(1)
    first_seen: dict[bytes, int] = {}
    repeated = np.array([first_seen.setdefault(row.tobytes(), at) != at for at, row in enumerate(rows[:, :6])], bool)
    if not (~kept | reversed_ | overrun | repeated).any():
        return Mended(rows, 0)

    for kind, chosen in (
        (Kind.FLAT_BOX, area == 0),
        (Kind.OUTSIDE_BOX, ~kept & (area > 0)),
        (Kind.REVERSED_BOX, kept & reversed_),
        (Kind.CLIPPED_BOX, kept & overrun),
        (Kind.REPEATED_BOX, kept & repeated),
    ):
        for corners, line in zip(stated[chosen].tolist(), rows[chosen, 6].tolist(), strict=True):
            cause = "({:.6g}, {:.6g}) to ({:.6g}, {:.6g}) in an image of {}×{}".format(*corners, width, height)
            problems.add(kind, record.label_file, cause, labels.place.format(int(line)))
    return Mended(rows[kept], int((reversed_ | (clipped_area < 0.75 * area)).sum()))
