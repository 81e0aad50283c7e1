import os
import time
from dataclasses import replace

import psutil

from components.data import cache
from tests.training_support import rectangles


def test_a_cache_larger_than_memory_opens(tmp_path, monkeypatch):
    side, dataset = 4096, rectangles(1)
    count = 2 * (psutil.virtual_memory().total + psutil.swap_memory().total) // (3 * side**2)
    samples = (replace(dataset.samples[0], width=side, height=side),) * count

    def write_sparse(_dataset, _long_side, path):
        with path.open("wb") as file:
            file.truncate(count * 3 * side**2)

    monkeypatch.setattr(cache, "_write_pixels", write_sparse)
    decoded = cache.decode_dataset(replace(dataset, samples=samples), side, tmp_path)
    next(tmp_path.glob("*.rgb")).unlink()
    assert decoded.image(count - 1)[-1, -1].tolist() == [0, 0, 0]


def test_a_new_cache_evicts_those_unused_for_two_weeks(tmp_path):
    dataset = rectangles(1)
    for side in (16, 32, 48):
        cache.decode_dataset(dataset, side, tmp_path)
    for side, days in ((16, 15), (32, 15), (48, 13)):
        os.utime(next(tmp_path.glob(f"*-{side}.rgb")), (time.time() - days * 86400,) * 2)
    for side in (32, 64):
        cache.decode_dataset(dataset, side, tmp_path)
    assert sorted(path.stem[-2:] for path in tmp_path.glob("*.rgb")) == ["32", "48", "64"]
