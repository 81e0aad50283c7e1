"""A short hash by which a picture is known again after it was resized, re-encoded or mirrored.

It is for where the picture itself must not go, as in a registered model. Those store it, so it cannot change.
"""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dctn

from components.data.duplicates import Signatures, chunks, fine_detail

_WAVES = 16  # along each axis
_BITS = _WAVES**2
_MIRROR = np.uint64(0xAAAA_AAAA_AAAA_AAAA)  # mirroring turns over the waves of odd frequency
_LEAST_SIMILARITY = 0.7  # signs say less than thumbnails do, so they must agree more closely


def picture_hashes(signatures: Signatures) -> list[str]:
    """The signs of the slowest cosine waves in each picture's fine detail, in hexadecimal."""
    waves = (dctn(fine_detail(signatures[chunk]), axes=(1, 2)) for chunk in chunks(len(signatures)))
    return [np.packbits(each[1 : _WAVES + 1, 1 : _WAVES + 1] > 0).tobytes().hex() for chunk in waves for each in chunk]


def _words(hashes: Iterable[str]) -> NDArray[np.uint64]:
    return np.frombuffer(bytes.fromhex("".join(hashes)), np.uint64).reshape(-1, _BITS // 64)


def copies_among(hashes: Mapping[str, str], originals: Iterable[str], similarity: float) -> set[str]:
    """The keys of the `hashes` that are as alike to one of `originals` as `split.similarity` asks; none at 1."""
    known = _words(originals)
    known = np.concatenate([known, known ^ _MIRROR]).T.copy()
    # The share of differing signs estimates the angle between two pictures.
    limit = _BITS * np.arccos(max(similarity, _LEAST_SIMILARITY)) / np.pi
    distances = (np.bitwise_count(known ^ words[:, None]).sum(0) for words in _words(hashes.values()))
    return {key for key, bits in zip(hashes, distances, strict=True) if (bits < limit).any()}
