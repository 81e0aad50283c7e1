"""How the split's time and memory grow, on generated signatures: `python -m benchmarks.split_scale 10000 100000`."""

import hashlib
import resource
import sys
import time

import numpy as np
from scipy.ndimage import gaussian_filter

from components.data.dataset import Dataset, Sample
from components.data.duplicates import SIDE, Signatures
from components.data.split import split_dataset
from components.data.split_config import SplitConfig

BLOCK = 1000


def _textures(count: int, blur: float, rng: np.random.Generator) -> np.ndarray:
    textures = gaussian_filter(rng.standard_normal((count, SIDE, SIDE), np.float32), (0, blur, blur))
    return textures / textures.std()


def _block(kind: str, rng: np.random.Generator) -> tuple[Signatures, int]:
    """BLOCK signatures, and how many distinct scenes they show."""
    if kind == "photos":  # one in ten is a noisy copy
        scenes = _textures(BLOCK * 9 // 10, 1.5, rng)
        pictures = np.concatenate([scenes, scenes[: BLOCK // 10]]) + 0.1 * _textures(BLOCK, 0, rng)
    elif kind == "videos":
        scenes = _textures(1, 1.5, rng)
        pictures = scenes + 0.1 * _textures(BLOCK, 0, rng)
    else:  # look-alikes: the same broad shape with different detail, so that every pair is a candidate
        pictures = scenes = _textures(1, 4, np.random.default_rng(0)) + 0.5 * _textures(BLOCK, 0, rng)
    return (128 + 30 * pictures).clip(0, 255).astype(np.uint8), len(scenes)


def measure(kind: str, count: int) -> str:
    rng = np.random.default_rng(1)
    blocks, scenes = zip(*(_block(kind, rng) for _ in range(count // BLOCK)), strict=True)
    signatures = np.concatenate(blocks)
    box = np.array([[0.0, 0, 9, 9]]), np.zeros(1, np.int64), np.zeros(1, np.bool_)
    samples = [Sample(f"{n}.jpg", hashlib.sha256(row).hexdigest(), 32, 32, *box) for n, row in enumerate(signatures)]
    dataset = Dataset(kind, ("thing",), (1,), tuple(samples), lambda sample: b"")

    start = time.process_time()
    result = split_dataset(dataset, "8:1:1", SplitConfig(), 0, signatures)
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    return f"| {kind} | {len(samples):,} | {sum(scenes):,} | {len(result.groups):,} | {seconds:.1f} | {megabytes:.0f} |"


if __name__ == "__main__":
    print("| Data | Images | Scenes | Groups found | CPU seconds | Peak MB so far |\n|---|---|---|---|---|---|")
    for size in sorted(map(int, sys.argv[1:] or ["10000", "100000"])):
        for data in ("photos", "videos", "look-alikes"):
            print(measure(data, size), flush=True)
