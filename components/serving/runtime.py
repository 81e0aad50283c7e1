"""Detection with NumPy, OpenCV and ONNX Runtime alone. This file is also the code of every registered model."""

import cv2
import numpy as np
from numpy.typing import NDArray

PADDING = 114


def decode_image(encoded: bytes, upright: bool = True) -> NDArray[np.uint8]:
    """RGB pixels, [height, width, 3], turned as the EXIF orientation says if `upright`."""
    flags = cv2.IMREAD_COLOR_RGB | (0 if upright else cv2.IMREAD_IGNORE_ORIENTATION)
    image = cv2.imdecode(np.frombuffer(encoded, np.uint8), flags) if encoded else None
    if image is None:
        raise ValueError("not a readable image")
    return np.asarray(image, np.uint8)


def fitted_size(width: int, height: int, long_side: int) -> tuple[int, int]:
    scale = long_side / max(width, height)
    return max(round(width * scale), 1), max(round(height * scale), 1)


def resize_to_fit(image: NDArray[np.uint8], long_side: int) -> NDArray[np.uint8]:
    height, width = image.shape[:2]
    size = fitted_size(width, height, long_side)
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_LINEAR), np.uint8)


def padded_side(side: int) -> int:
    """The network's input size for a resized side: a multiple of 32. The picture is centred in it."""
    return -(-side // 32) * 32
