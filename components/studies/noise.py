"""Whether a difference between two rows is more than their seeds would give."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit


class Difference(NamedTuple):
    value: float
    margin: float | None  # half of the 95% interval; None where a row has one run

    @property
    def verdict(self) -> str:
        if self.margin is None:
            return "one run: noise unknown"
        if abs(self.value) <= self.margin:
            return "within the noise"
        return "better" if self.value > 0 else "worse"


def spread(values: Sequence[float]) -> float | None:
    """The sample standard deviation."""
    return float(np.std(values, ddof=1)) if len(values) > 1 else None


def difference(values: Sequence[float], reference: Sequence[float], paired: bool = False) -> Difference:
    """Of the means, with Welch's interval. `paired` is for the same models, in the same order, scored twice."""
    value = float(np.mean(values) - np.mean(reference))
    samples = [np.subtract(values, reference)] if paired else [np.asarray(values), np.asarray(reference)]
    counts = np.array([len(sample) for sample in samples])
    if counts.min() < 2:
        return Difference(value, None)
    variances = np.array([sample.var(ddof=1) for sample in samples]) / counts
    if not variances.any():
        return Difference(value, 0.0)
    freedom = variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()
    return Difference(value, float(stdtrit(freedom, 0.975) * np.sqrt(variances.sum())))
