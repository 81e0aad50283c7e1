"""The one dataset type, which every reader gives and every later step takes."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from components.serving.runtime import decode_image

SUBSETS = ("train", "val", "test")


@dataclass(frozen=True, eq=False, slots=True)
class Sample:
    """One image and its labels. Size and boxes are in the pixels that `Dataset.image` returns."""

    name: str  # unique within the dataset
    digest: str  # SHA-256 of the encoded bytes
    width: int
    height: int
    boxes_xyxy: NDArray[np.float64]  # [boxes, 4]
    labels: NDArray[np.int64]  # [boxes], positions in `Dataset.classes`
    crowd: NDArray[np.bool_]  # [boxes]; crowd regions are scored as COCO does, and never trained on
    attributes: Mapping[str, str] = field(default_factory=dict)  # lighting, place, ...: slices of the evaluation
    subset: str | None = None  # the source's own split, one of SUBSETS
    upright: bool = True  # whether the labels follow the picture after its EXIF rotation


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    classes: tuple[str, ...]
    category_ids: tuple[int, ...]  # each class's id in COCO files
    samples: tuple[Sample, ...]
    encoded: Callable[[Sample], bytes]  # safe to call from several threads

    def image(self, sample: Sample) -> NDArray[np.uint8]:
        """RGB pixels, [height, width, 3]."""
        return decode_image(self.encoded(sample), upright=sample.upright)

    def select(self, names: Iterable[str]) -> "Dataset":
        by_name = {sample.name: sample for sample in self.samples}
        return replace(self, samples=tuple(by_name[name] for name in names))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the classes, pixels and labels, in order."""
        digest = hashlib.sha256(json.dumps(self.classes).encode())
        for sample in self.samples:
            digest.update(f"{sample.digest} {sample.upright} {len(sample.labels)}".encode())
            for array in (sample.boxes_xyxy, sample.labels, sample.crowd):
                digest.update(array.tobytes())
        return digest.hexdigest()
