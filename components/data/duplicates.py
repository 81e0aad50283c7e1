"""Finds images that are the same picture: resized, re-encoded, recoloured or a near-identical frame."""

import cv2
import numpy as np
from numpy.typing import NDArray

from components.data.dataset import Dataset

SIGNATURE_VERSION = 1  # stored signatures of another version are computed again
SIDE = 32


def signature(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A [32, 32] grey thumbnail of an RGB image, stretched so that the darkest picture keeps its detail."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    thumbnail = np.sqrt(cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA))
    return np.rint(255 * (thumbnail - thumbnail.min()) / max(np.ptp(thumbnail), 1e-3)).astype(np.uint8)


def find_duplicates(dataset: Dataset, signatures: NDArray[np.uint8] | None = None) -> list[tuple[int, int]]:
    """Pairs of positions in `dataset.samples`. `signatures` is [images, 32, 32]; without it every image is decoded."""
    if signatures is None:
        signatures = np.stack([signature(dataset.image(sample)) for sample in dataset.samples])
    first_seen: dict[bytes, int] = {}
    pairs = [(first_seen.setdefault(row.tobytes(), position), position) for position, row in enumerate(signatures)]
    return [(first, second) for first, second in pairs if first != second]
