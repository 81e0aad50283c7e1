"""The one pass over the pixels: each image is decoded once, to check it and to learn all that later steps need."""

import hashlib
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from components.data import limits
from components.data.duplicates import signature
from components.data.readers.records import Record
from components.data.source_files import SourceFiles
from components.errors import UserError
from components.serving.runtime import ImageTooLarge, decode_image

_THREADS = min(os.cpu_count() or 1, 8)
_BATCH = 32 * _THREADS  # bounds the work in flight, so that a refusal or Ctrl-C is prompt
_LUMA = (0.299, 0.587, 0.114)


@dataclass(frozen=True, slots=True)
class Scan:
    digest: str
    width: int
    height: int
    upright: bool
    brightness: float  # mean luma, 0 to 1
    signature: NDArray[np.uint8]


def _scan(files: SourceFiles, upright: bool, record: Record) -> Scan | str:
    """The image's facts, or why it cannot be read."""
    try:
        encoded = files.read(record.image, limits.IMAGE_BYTES)
        image = decode_image(encoded, upright)
        # Where a format states the size, that decides whether its labels follow the EXIF rotation.
        if record.stated_size == image.shape[:2] != image.shape[1::-1]:
            other = decode_image(encoded, not upright)
            if other.shape != image.shape:
                image, upright = other, not upright
    except ImageTooLarge as error:
        raise UserError(f"{record.image}: {error}") from None
    except FileNotFoundError:
        return "it is a link to a file that does not exist"
    except ValueError as error:
        return str(error)
    brightness = sum(mean * weight for mean, weight in zip(cv2.mean(image), _LUMA, strict=False)) / 255
    height, width = image.shape[:2]
    return Scan(hashlib.sha256(encoded).hexdigest(), width, height, upright, brightness, signature(image))


def scan_images(files: SourceFiles, records: list[Record], upright: bool) -> Iterator[Scan | str]:
    with (
        ThreadPoolExecutor(_THREADS) as pool,
        tqdm(desc="Checking images", total=len(records), unit=" images", disable=None) as progress,
    ):
        for start in range(0, len(records), _BATCH):
            batch = records[start : start + _BATCH]
            yield from list(pool.map(partial(_scan, files, upright), batch))
            progress.update(len(batch))
