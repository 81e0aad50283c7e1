"""The optimiser's settings at each step, as a pure function of the step."""

import math
from typing import NamedTuple

from components.training.recipe import Recipe

_NOMINAL_BATCH = 64


class Rates(NamedTuple):
    weights: float
    biases: float
    momentum: float
    weight_decay: float
    average_decay: float


class Schedule:
    def __init__(self, recipe: Recipe, image_count: int) -> None:
        self.recipe = recipe
        self.steps_per_epoch = recipe.steps_per_epoch(image_count)
        self.steps = recipe.epochs * self.steps_per_epoch

    def _paper_warmth(self, step: int) -> float:
        return min(1.0, step / max(3 * self.steps_per_epoch, 100))

    def accumulation(self, step: int) -> int:
        """How many batches' gradients are summed for one update."""
        if self.recipe.name == "fast":
            return 1
        return max(1, round(1 + self._paper_warmth(step) * (_NOMINAL_BATCH / self.recipe.batch_size - 1)))

    def rates(self, step: int, update: int) -> Rates:
        """At batch `step` of the run, for its `update`-th optimiser step, counted from 1."""
        return self._fast(step) if self.recipe.name == "fast" else self._paper(step, update)

    def _paper(self, step: int, update: int) -> Rates:
        recipe, warmth = self.recipe, self._paper_warmth(step)
        rate = recipe.learning_rate * (0.99 * (1 - step // self.steps_per_epoch / recipe.epochs) + 0.01)
        accumulated = recipe.batch_size * max(1, round(_NOMINAL_BATCH / recipe.batch_size))
        return Rates(
            weights=warmth * rate,
            biases=0.1 + warmth * (rate - 0.1),
            momentum=0.8 + warmth * (0.937 - 0.8),
            weight_decay=0.0005 * accumulated / _NOMINAL_BATCH,
            average_decay=0.9999 * (1 - math.exp(-update / 2000)),
        )

    def _fast(self, step: int) -> Rates:
        peak = self.recipe.learning_rate
        rate = peak * min((step + 1) / (0.03 * self.steps + 1), 1 - step / self.steps)
        return Rates(
            weights=rate,
            biases=rate,
            momentum=0.9,
            # Decay and averaging each remember a fixed share of the run, whatever its length.
            weight_decay=1 / (peak * max(0.2 * self.steps, 100)),
            average_decay=1 - 1 / (1 + 0.03 * step),
        )
