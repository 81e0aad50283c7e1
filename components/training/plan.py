"""What each batch holds, as a pure function of seed, epoch and position. Boxes are moved here, on the host."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from components.data.cache import DecodedImages
from components.data.dataset import Dataset
from components.training.recipe import Recipe

LEAST_TARGET_SLOTS = 16


class BatchPlan(NamedTuple):
    """Each picture is four tiles (top left, top right, bottom left, bottom right) that meet at one point."""

    size: int
    images: NDArray[np.int64]  # [batch, 4]
    tile_sizes: NDArray[np.int64]  # [batch, 4, 2]: width and height; 0 for an empty tile
    corner: NDArray[np.float64]  # [batch, 2]: where the tiles meet in the picture, before it is flipped
    scale: NDArray[np.float64]  # [batch]
    flip: NDArray[np.bool_]  # [batch]
    hsv_gains: NDArray[np.float64]  # [batch, 3]
    lighting: NDArray[np.float64]  # [batch, 2]: gamma and contrast


class Planner:
    def __init__(self, dataset: Dataset, decoded: DecodedImages, recipe: Recipe) -> None:
        self.recipe, self.sizes = recipe, decoded.sizes
        boxes, labels = [], []
        for sample, size in zip(dataset.samples, decoded.sizes, strict=True):
            boxes.append(sample.boxes_xyxy[~sample.crowd] * np.tile(size / (sample.width, sample.height), 2))
            labels.append(sample.labels[~sample.crowd])
        self.boxes_xyxy, self.labels = np.concatenate(boxes), np.concatenate(labels)
        self.box_counts = np.array([len(part) for part in labels])
        self.first_boxes = self.box_counts.cumsum() - self.box_counts

    def epoch(self, epoch: int, rank: int = 0, workers: int = 1) -> Iterator[BatchPlan]:
        """This worker's share of each global batch. The last batch is filled up from the first."""
        recipe, count = self.recipe, len(self.sizes)
        order = np.random.default_rng([recipe.seed, epoch]).permutation(count)
        share = recipe.batch_size // workers
        for position, leading in enumerate(np.resize(order, (recipe.steps_per_epoch(count), recipe.batch_size))):
            plan = self._draw(leading, epoch, np.random.default_rng([recipe.seed, epoch, position + 1]))
            yield BatchPlan._make([plan.size, *(part[rank * share : (rank + 1) * share] for part in plan[1:])])

    def _draw(self, leading: NDArray[np.int64], epoch: int, rng: np.random.Generator) -> BatchPlan:
        recipe, augmentation, batch = self.recipe, self.recipe.augmentation, len(leading)
        size = recipe.image_size_at(epoch)
        mosaic = epoch < recipe.epochs - recipe.mosaic_off_epochs

        images = np.column_stack([leading, rng.integers(len(self.sizes), size=(batch, 3))])
        tile_sizes = self.sizes[images]
        tile_sizes[:, 1:] *= mosaic
        # Relative to the canvas's centre. A lone image is the top left tile, placed so that it is centred.
        corner = rng.uniform(-0.5, 0.5, (batch, 2)) * recipe.image_size if mosaic else tile_sizes[:, 0] / 2
        scale = rng.uniform(1 - augmentation.zoom, 1 + augmentation.zoom, batch) * size / recipe.image_size
        centre = rng.uniform(0.5 - augmentation.shift, 0.5 + augmentation.shift, (batch, 2)) * size
        flip = rng.random(batch) < 0.5
        hsv_gains = 1 + rng.uniform(-1, 1, (batch, 3)) * augmentation.hsv

        lighting = np.ones((batch, 2))
        if ranges := augmentation.lighting:
            # One treatment or the other: together their darkest ends leave nothing to see.
            treated, by_gamma = rng.random(batch) < ranges.probability, rng.random(batch) < 0.5
            lighting[:, 0] = np.where(treated & by_gamma, rng.uniform(*ranges.gamma, batch), 1)
            lighting[:, 1] = np.where(treated & ~by_gamma, rng.uniform(*ranges.contrast, batch), 1)
        return BatchPlan(size, images, tile_sizes, centre + corner * scale[:, None], scale, flip, hsv_gains, lighting)

    def targets(self, plan: BatchPlan) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """Boxes as xyxy, [batch, slots, 4], and labels, [batch, slots]. Slots are a power of two that fits them all."""
        counts = (self.box_counts[plan.images] * (plan.tile_sizes[..., 0] > 0)).ravel()
        tiles = np.repeat(np.arange(counts.size), counts)
        chosen = self.first_boxes[plan.images.ravel()[tiles]] + _positions_in_runs(counts)
        pictures = tiles // 4

        tile_origins = (plan.tile_sizes * [(-1, -1), (0, -1), (-1, 0), (0, 0)]).reshape(-1, 1, 2)
        corners = self.boxes_xyxy[chosen].reshape(-1, 2, 2) + tile_origins[tiles]
        corners = corners * plan.scale[pictures, None, None] + plan.corner[pictures, None]
        visible = corners.clip(0, plan.size)
        sides, whole = visible[:, 1] - visible[:, 0], corners[:, 1] - corners[:, 0]
        kept = (sides.min(1) > 2) & (sides.max(1) < 100 * sides.min(1)) & (sides.prod(1) > 0.1 * whole.prod(1))
        flipped = plan.flip[pictures]
        visible[flipped, :, 0] = plan.size - visible[flipped, ::-1, 0]

        per_picture = np.bincount(pictures[kept], minlength=len(plan.images))
        slots = max(LEAST_TARGET_SLOTS, 1 << int(per_picture.max() - 1).bit_length())
        boxes_xyxy = np.zeros((len(per_picture), slots, 4), np.float32)
        labels = np.zeros((len(per_picture), slots), np.int64)
        places = pictures[kept], _positions_in_runs(per_picture)
        boxes_xyxy[places], labels[places] = visible[kept].reshape(-1, 4), self.labels[chosen[kept]]
        return boxes_xyxy, labels


def _positions_in_runs(lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    """[2, 3] -> [0, 1, 0, 1, 2]."""
    return np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
