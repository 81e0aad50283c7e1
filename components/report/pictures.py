"""Pictures that travel inside the page."""

import base64

import cv2
import numpy as np
from numpy.typing import NDArray

from components.serving.runtime import fitted_size


def embedded(rgb: NDArray[np.uint8], long_side: int = 640) -> str:
    """A `data:` address of the picture, shrunk if it is larger than `long_side`."""
    height, width = rgb.shape[:2]
    size = fitted_size(width, height, min(long_side, max(width, height)))
    bgr = cv2.cvtColor(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2BGR)
    # A high quality, because a dark picture's detail lies in the few levels that JPEG drops first.
    encoded = cv2.imencode(".jpg", bgr, (cv2.IMWRITE_JPEG_QUALITY, 92))[1]
    return "data:image/jpeg;base64," + base64.b64encode(encoded.tobytes()).decode()
