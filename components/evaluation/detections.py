"""A detector's output for a dataset."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Detections:
    """One row a detection. With no arguments, there are none."""

    image: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))  # positions in `Dataset.samples`
    boxes_xyxy: NDArray[np.float32] = field(default_factory=lambda: np.empty((0, 4), np.float32))  # source pixels
    score: NDArray[np.float32] = field(default_factory=lambda: np.empty(0, np.float32))
    label: NDArray[np.int64] = field(default_factory=lambda: np.empty(0, np.int64))  # positions in `Dataset.classes`

    def __len__(self) -> int:
        return len(self.score)

    def __getitem__(self, rows: NDArray[np.bool_] | NDArray[np.int64] | slice) -> "Detections":
        return Detections(self.image[rows], self.boxes_xyxy[rows], self.score[rows], self.label[rows])

    @staticmethod
    def concatenate(parts: Iterable["Detections"]) -> "Detections":
        """All the rows, in the order of the images, so that it does not matter how the work was divided."""
        columns = zip(*(vars(part).values() for part in (Detections(), *parts)), strict=True)
        joined = Detections(*map(np.concatenate, columns))
        return joined[joined.image.argsort(kind="stable")]
