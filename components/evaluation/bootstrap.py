"""Average precision with a weight on each image, and the bootstrap intervals that it makes cheap."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

from components.evaluation.matching import IOU_THRESHOLDS, Matches

METRICS = ("map50", "map50_95")
RECALLS = np.linspace(0, 1, 101)
WEIGHTINGS_AT_ONCE = 100


class Gain(NamedTuple):
    """A difference between two models, with its 95% interval."""

    value: float
    low: float
    high: float


def _average_precisions(
    matches: Matches, label: int, weights: NDArray[np.float64], objects: NDArray[np.float64]
) -> NDArray[np.float64]:
    """COCO's AP of one class, [IoU thresholds, weightings], for weights [images, weightings]."""
    rows, result = matches.rows_of(label), np.zeros((IOU_THRESHOLDS, len(objects)))
    image, hits, ignored = matches.detections.image[rows], matches.hit[:, rows], matches.ignored[:, rows]
    marks = np.flatnonzero((hits | ignored).any(0))
    if not len(marks):
        return result
    # The curves only bend at these marks, so the false alarms between two are summed by one sparse product.
    ranked = marks[-1] + 1
    stretch = np.searchsorted(marks, np.arange(ranked))
    stretches = coo_array((np.ones(ranked), (stretch, image[:ranked])), (len(marks), len(weights)))
    so_far, own = (stretches @ weights).cumsum(0), weights[image[marks]]
    for threshold, (hit, left_out) in enumerate(zip(hits[:, marks], ignored[:, marks], strict=True)):
        true = own[hit].cumsum(0)
        counted = so_far[hit] - (own * left_out[:, None]).cumsum(0)[hit] if left_out.any() else so_far[hit]
        envelope = np.maximum.accumulate((true / np.maximum(counted, 1))[::-1])[::-1]
        reached = np.searchsorted(RECALLS, (true / np.maximum(objects, 1)).T, "right").T
        result[threshold] = (envelope * np.diff(reached, axis=0, prepend=0)).sum(0) / len(RECALLS)
    return result


def weighted_map(matches: Matches, weights: NDArray[np.integer] | NDArray[np.bool_]) -> NDArray[np.float64]:
    """mAP50 and mAP50-95, [weightings, 2], as if each image came `weights` [weightings, images] times.

    The mean is over the classes that then have objects, and is NaN if none has.
    """
    by_image = np.ascontiguousarray(weights.T, np.float64)
    totals, present = np.zeros((IOU_THRESHOLDS, len(weights))), np.zeros(len(weights))
    for label in np.unique(matches.objects.label):
        objects = by_image[matches.objects.image[matches.objects.counted & (matches.objects.label == label)]].sum(0)
        totals += _average_precisions(matches, label, by_image, objects)
        present += objects > 0
    return np.stack([totals[0], totals.mean(0)], 1) / np.where(present, present, np.nan)[:, None]


def resampled_map(matches: Matches, resamples: int, seed: int) -> NDArray[np.float64]:
    """`weighted_map` of images drawn with replacement. The draws depend only on the seed and the number of images."""
    random, count = np.random.default_rng(abs(seed)), matches.image_count
    parts = []
    for done in range(0, resamples, WEIGHTINGS_AT_ONCE):
        draws = random.integers(count, size=(min(WEIGHTINGS_AT_ONCE, resamples - done), count))
        parts.append(weighted_map(matches, np.stack([np.bincount(draw, minlength=count) for draw in draws])))
    return np.concatenate(parts)


def _bounds(resampled: NDArray[np.float64], measured: NDArray[np.float64]) -> NDArray[np.float64]:
    """Low and high, [metrics, 2], moved so that the median resample lies on the measured value.

    Repeated images make a curve more jagged and AP takes its upper envelope, so resamples run a little high.
    """
    low, median, high = np.nanpercentile(resampled, [2.5, 50, 97.5], axis=0)
    return measured[:, None] + np.stack([low - median, high - median], 1)


def _measured(matches: Matches) -> NDArray[np.float64]:
    return weighted_map(matches, np.ones((1, matches.image_count), bool))[0]


def intervals(matches: Matches, resamples: int, seed: int) -> dict[str, list[float]]:
    """The 95% interval of each metric, as low and high."""
    bounds = _bounds(resampled_map(matches, resamples, seed), _measured(matches))
    return dict(zip(METRICS, bounds.clip(0, 1).tolist(), strict=True))


def paired_gain(challenger: Matches, champion: Matches, resamples: int, seed: int) -> dict[str, Gain]:
    """By how much `challenger` leads on each metric. Both are matches on the same images."""
    if challenger.image_count != champion.image_count:
        raise ValueError("a paired comparison needs both models' detections on the same images")
    gains = _measured(challenger) - _measured(champion)
    bounds = _bounds(resampled_map(challenger, resamples, seed) - resampled_map(champion, resamples, seed), gains)
    return {name: Gain(*row) for name, row in zip(METRICS, np.column_stack([gains, bounds]).tolist(), strict=True)}
