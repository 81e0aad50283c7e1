"""Proposes similar vectors without comparing all pairs: random-hyperplane codes, sorted in many ways."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

BITS = 512
ORDERS = 256  # each sorts the codes by four of their bytes, so that similar codes meet in at least one
REACH = 6  # how many following codes each is compared with
MAX_DISTANCE = 165  # differing bits; a cosine of about 0.53

Positions = NDArray[np.intp]


def binary_codes(chunks: Iterable[NDArray[np.float32]], length: int) -> NDArray[np.uint8]:
    """[vectors, BITS / 8] from chunks of [vectors, length]. The share of differing bits estimates the angle."""
    planes = np.random.default_rng(0).standard_normal((length, BITS), np.float32)
    return np.concatenate([np.packbits(chunk @ planes > 0, axis=1) for chunk in chunks])


def close_pairs(codes: NDArray[np.uint8]) -> Iterator[tuple[Positions, Positions, NDArray[np.uint16]]]:
    """Batches of (first, second, distance), none longer than `codes`. A pair may come more than once."""
    rng = np.random.default_rng(0)
    code_bytes, words = np.ascontiguousarray(codes.T), codes.view(np.uint64)
    positions = np.arange(len(codes), dtype=np.uint64)
    for _ in range(ORDERS):
        keys = positions.copy()  # the low half; it breaks ties in the same way on every machine
        for shift, row in zip((56, 48, 40, 32), rng.choice(len(code_bytes), 4, replace=False), strict=True):
            keys |= code_bytes[row].astype(np.uint64) << shift
        order = (np.sort(keys) & 0xFFFFFFFF).astype(np.intp)
        ordered = np.ascontiguousarray(words.take(order, axis=0).T)
        for step in range(1, REACH + 1):
            distance = np.bitwise_count(ordered[:, :-step] ^ ordered[:, step:]).sum(axis=0, dtype=np.uint16)
            close = np.flatnonzero(distance <= MAX_DISTANCE)
            yield order[close], order[close + step], distance[close]
