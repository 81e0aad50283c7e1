"""Finds images that are the same picture: resized, re-encoded, recoloured, mirrored or a near-identical frame.

Dark pictures share their broad shape (black, with a light in the middle), so only fine detail counts as evidence.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from tqdm import tqdm

from components.data.dataset import Dataset
from components.data.duplicates_index import BITS, ORDERS, REACH, binary_codes, close_pairs
from components.data.split_config import SAME_PICTURE

SIDE = 32
CHUNK = 512
FULL_COVERAGE = 0.65  # 95% of ExDark's pictures have detail over more of their area than this
PATIENCE = 8  # failed comparisons, after which an image is only compared with ever closer candidates

Signatures = NDArray[np.uint8]  # [images, SIDE, SIDE]
Maps = NDArray[np.float32]  # [images, SIDE, SIDE]


def signature(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A [32, 32] grey thumbnail of an RGB image, stretched so that the darkest picture keeps its detail."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
    thumbnail = np.sqrt(cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA))
    return np.rint(255 * (thumbnail - thumbnail.min()) / max(np.ptp(thumbnail), 1e-3)).astype(np.uint8)


def decode_signatures(dataset: Dataset) -> Signatures:
    progress = tqdm(dataset.samples, "Reading images", leave=False, disable=None)
    return np.array([signature(dataset.image(sample)) for sample in progress], np.uint8).reshape(-1, SIDE, SIDE)


def _blur(sigma: float) -> NDArray[np.float32]:
    return gaussian_filter1d(np.eye(SIDE, dtype=np.float32), sigma, axis=0)


# Band-pass filters for one axis. Applied to both, they erase level and upright lines: borders, bars and horizons.
_FINE = _blur(0.7) - _blur(0.7) @ _blur(2)
_COARSE = _blur(1.5) - _blur(1.5) @ _blur(6)  # survives a shift, so it finds the candidates
_LOCAL = _blur(2)


def _detail(signatures: Signatures, band: NDArray[np.float32]) -> Maps:
    """Unit vectors in which a dim corner weighs nearly as much as a lamp, whatever the tone curve."""
    detail = band @ signatures.astype(np.float32) @ band.T
    energy = _LOCAL @ detail**2 @ _LOCAL.T
    detail /= np.sqrt(energy + 0.05 * energy.mean(axis=(1, 2), keepdims=True) + 0.02)
    return detail / np.maximum(np.linalg.norm(detail, axis=(1, 2), keepdims=True), 1)


def fine_detail(signatures: Signatures) -> Maps:
    return _detail(signatures, _FINE)


def _coverage(detail: Maps) -> NDArray[np.float32]:
    """The share of each picture over which its detail is spread."""
    energy = _LOCAL @ detail**2 @ _LOCAL.T + 1e-12
    return energy.mean(axis=(1, 2)) ** 2 / (energy**2).mean(axis=(1, 2))


def similarity(first: Signatures, second: Signatures) -> NDArray[np.float32]:
    """[pairs], up to 1: the best correlation of fine detail, mirrored or not, within a shift of one thumbnail pixel."""
    one, other = fine_detail(first), fine_detail(second)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(other, ((0, 0), (1, 1), (1, 1))), (SIDE, SIDE), (1, 2))
    plain, mirrored = (np.einsum("nij,nyxij->nyx", view, windows) for view in (one, one[..., ::-1].copy()))
    correlation = np.maximum(plain, mirrored).max(axis=(1, 2))
    # Two lone lamps on black agree by chance far more easily than two full scenes, so they must agree more closely.
    evidence = np.minimum(np.maximum(_coverage(one), _coverage(other)) / FULL_COVERAGE, 1) ** 2
    return 1 - (1 - correlation) / evidence


def connected_groups(count: int, pairs: ArrayLike) -> NDArray[np.int32]:
    """A group number for each of `count` items, shared by those that a chain of `pairs` joins."""
    first, second = np.asarray(pairs, np.intp).reshape(-1, 2).T
    graph = coo_array((np.ones(len(first), np.bool_), (first, second)), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def equal_pairs(keys: Sequence[str | None]) -> list[tuple[int, int]]:
    """Each position paired with the first that has its key. None equals nothing."""
    seen: dict[str, int] = {}
    pairs = ((seen.setdefault(key, position), position) for position, key in enumerate(keys) if key is not None)
    return [(first, second) for first, second in pairs if first != second]


def chunks(count: int) -> Iterator[slice]:
    return (slice(start, start + CHUNK) for start in range(0, count, CHUNK))


def _similar_pairs(signatures: Signatures, threshold: float) -> Iterator[NDArray[np.intp]]:
    """Batches of [pairs, 2]. Joined images are not compared again, so a long video costs no more than its frames."""
    count = len(signatures)
    views = (signatures, signatures[..., ::-1])
    vectors = (_detail(view[chunk], _COARSE).reshape(-1, SIDE**2) for view in views for chunk in chunks(count))
    candidates = close_pairs(binary_codes(vectors, SIDE**2))

    group = np.arange(count, dtype=np.int32)
    failures, closest_failure = np.zeros(count, np.intp), np.full(count, BITS, np.uint16)
    compared: set[int] = set()
    for first, second, distance in tqdm(candidates, "Finding duplicates", ORDERS * REACH, leave=False, disable=None):
        pairs = np.sort(np.stack([first, second], axis=1) % count)
        hopeful = (failures[pairs] < PATIENCE) | (distance[:, None] < closest_failure[pairs])
        wanted = np.flatnonzero(hopeful.any(axis=1) & (group[pairs[:, 0]] != group[pairs[:, 1]]))
        rows = dict(zip((pairs[wanted] @ (count, 1)).tolist(), wanted.tolist(), strict=True))
        fresh = [row for key, row in rows.items() if key not in compared]
        if not fresh:
            continue
        compared.update(rows)
        pairs, distance = pairs[fresh], distance[fresh]
        same = np.concatenate([similarity(*signatures[pairs[chunk].T]) >= threshold for chunk in chunks(len(pairs))])
        np.add.at(failures, pairs[~same], 1)
        np.minimum.at(closest_failure, pairs[~same], distance[~same, None])
        if same.any():
            group = connected_groups(count, group[pairs[same]])[group]
            yield pairs[same]


def find_duplicates(
    dataset: Dataset, signatures: Signatures | None = None, threshold: float = SAME_PICTURE
) -> list[tuple[int, int]]:
    """Pairs of positions in `dataset.samples`: enough to connect all copies of a picture, not every pair of them.

    Without `signatures`, every image is decoded. A `threshold` of 1 finds identical files only.
    """
    samples = dataset.samples
    # In order of content, so that the order of the files changes nothing.
    order = np.array(sorted(range(len(samples)), key=lambda at: (samples[at].digest, samples[at].name)), np.intp)
    identical = np.array(equal_pairs([samples[at].digest for at in order]), np.intp).reshape(-1, 2)
    found = [order[identical]]

    distinct = np.delete(order, identical[:, 1])
    if threshold < 1 and len(distinct) > 1:
        if signatures is None:
            signatures = decode_signatures(dataset)
        found += [distinct[pairs] for pairs in _similar_pairs(signatures[distinct], threshold)]
    return sorted((first, second) for first, second in np.sort(np.concatenate(found)).tolist())
