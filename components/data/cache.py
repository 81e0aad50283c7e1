"""Decoded pixels: a node-local, memory-mapped cache, keyed by the images' content and the size."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from tqdm import tqdm

from components.data.dataset import Dataset, Sample
from components.files import remove_unused, replacing
from components.serving.runtime import fitted_size, resize_to_fit

# Raise this when decoding or resizing gives other pixels.
_PIXELS_VERSION = 1
_IMAGES_IN_FLIGHT = 256


@dataclass(frozen=True, eq=False)
class DecodedImages:
    pixels: NDArray[np.uint8]  # [pixels, 3]: every image's rows, end to end
    starts: NDArray[np.int64]  # [images]
    sizes: NDArray[np.int64]  # [images, 2]: width, height

    def image(self, position: int) -> NDArray[np.uint8]:
        width, height = self.sizes[position]
        return self.pixels[self.starts[position] :][: width * height].reshape(height, width, 3)


def _write_pixels(dataset: Dataset, long_side: int, path: Path) -> None:
    def decode(sample: Sample) -> NDArray[np.uint8]:
        return resize_to_fit(dataset.image(sample), long_side)

    samples = dataset.samples
    progress = tqdm(total=len(samples), desc=f"decoding at {long_side} px", unit="image", disable=None, leave=False)
    with replacing(path) as scratch, scratch.open("wb") as file, ThreadPoolExecutor(os.cpu_count()) as pool, progress:
        for first in range(0, len(samples), _IMAGES_IN_FLIGHT):
            for image in pool.map(decode, samples[first : first + _IMAGES_IN_FLIGHT]):
                file.write(image.data)
                progress.update()


def decode_dataset(dataset: Dataset, long_side: int, cache_folder: Path) -> DecodedImages:
    """Every sample resized to `long_side`. Of the processes on one machine, only the first decodes."""
    fitted = [fitted_size(sample.width, sample.height, long_side) for sample in dataset.samples]
    sizes = np.array(fitted, np.int64).reshape(-1, 2)
    areas = sizes.prod(1)
    if not dataset.samples:
        return DecodedImages(np.empty((0, 3), np.uint8), areas, sizes)

    content = "".join(f"{sample.digest}{sample.upright:d}" for sample in dataset.samples)
    path = cache_folder / f"{hashlib.sha256(f'{_PIXELS_VERSION}{content}'.encode()).hexdigest()[:32]}-{long_side}.rgb"
    cache_folder.mkdir(parents=True, exist_ok=True)
    with FileLock(cache_folder / "lock"):
        if not path.exists() or path.stat().st_size != 3 * areas.sum():
            remove_unused(cache_folder.glob("*.rgb"))
            _write_pixels(dataset, long_side, path)
        path.touch()
        # Nothing writes to it. But PyTorch takes no read-only array, and Linux no private map larger than its memory.
        pixels = np.asarray(np.memmap(path, np.uint8, "r+")).reshape(-1, 3)
    return DecodedImages(pixels, areas.cumsum() - areas, sizes)
