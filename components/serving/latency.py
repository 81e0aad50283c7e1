"""How long an exported model takes for one image."""

import statistics
import time
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from components.serving.runtime import OnnxDetector


def median_latency_ms(detector: OnnxDetector, images: Iterable[NDArray[np.uint8]]) -> float:
    """From RGB pixels to boxes: resizing, the network and NMS."""
    seconds = []
    for image in images:
        # The first pass at a new shape also plans the memory.
        detector.detect(image)
        start = time.perf_counter()
        detector.detect(image)
        seconds.append(time.perf_counter() - start)
    return 1000 * statistics.median(seconds)
