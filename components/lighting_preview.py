"""A sheet of images under each evaluation condition and at the limits of the training ranges."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from components.data.dataset import Dataset
from components.lighting import AugmentConfig, Condition

Image = NDArray[np.uint8]  # [height, width, 3], RGB

ROWS = 5
CANDIDATES = 40
TILE_WIDTH, TILE_HEIGHT, GAP, LINE_HEIGHT = 160, 120, 4, 22
PAPER, INK = (32, 32, 32), (235, 235, 235)  # on white, the eye could not read dark pictures


def _tile(image: Image) -> Image:
    """The middle of the picture, filling a tile."""
    height, width = image.shape[:2]
    scale = min(width / TILE_WIDTH, height / TILE_HEIGHT)
    left, top = int(width - scale * TILE_WIDTH) // 2, int(height - scale * TILE_HEIGHT) // 2
    middle = image[top : height - top, left : width - left]
    return np.asarray(cv2.resize(middle, (TILE_WIDTH, TILE_HEIGHT), interpolation=cv2.INTER_AREA), np.uint8)


def example_tiles(dataset: Dataset) -> list[Image]:
    """A few of the dataset's pictures, from dark to bright."""
    candidates = sorted(dataset.samples, key=lambda sample: sample.digest)[:CANDIDATES]
    tiles = sorted((_tile(dataset.image(sample)) for sample in candidates), key=lambda tile: tile.mean())
    return [tiles[part[len(part) // 2]] for part in np.array_split(range(len(tiles)), min(ROWS, len(tiles)))]


def _panel(title: str, columns: Sequence[tuple[str, Condition]], tiles: Sequence[Image]) -> Image:
    top = 2 * LINE_HEIGHT + 2 * GAP
    shape = (top + len(tiles) * (TILE_HEIGHT + GAP), len(columns) * (TILE_WIDTH + GAP) + 3 * GAP, 3)
    panel = np.full(shape, PAPER, np.uint8)
    cv2.putText(panel, title, (2 * GAP, LINE_HEIGHT), cv2.FONT_HERSHEY_SIMPLEX, 0.55, INK, 1, cv2.LINE_AA)
    for column, (caption, condition) in enumerate(columns):
        x = 2 * GAP + column * (TILE_WIDTH + GAP)
        cv2.putText(panel, caption, (x, 2 * LINE_HEIGHT), cv2.FONT_HERSHEY_SIMPLEX, 0.4, INK, 1, cv2.LINE_AA)
        for row, tile in enumerate(tiles):
            y = top + row * (TILE_HEIGHT + GAP)
            panel[y : y + TILE_HEIGHT, x : x + TILE_WIDTH] = condition.table()[tile]
    return panel


def preview_sheet(tiles: Sequence[Image], config: AugmentConfig) -> Image:
    ranges, conditions = config.train, config.evaluate
    limits = [Condition(ranges.gamma[0], ranges.contrast[1]), Condition(ranges.gamma[1], ranges.contrast[0])]
    panels = {
        "Original": [("", Condition())],
        "Evaluation: gamma": [(f"gamma {value:g}", Condition(gamma=value)) for value in conditions.gamma],
        "Evaluation: contrast": [(f"contrast {value:g}", Condition(contrast=value)) for value in conditions.contrast],
        f"Training limits ({ranges.probability:.0%} of images)": [
            (f"gamma {limit.gamma:g}, contrast {limit.contrast:g}", limit) for limit in limits
        ],
    }
    return np.hstack([_panel(title, columns, tiles) for title, columns in panels.items() if columns])
