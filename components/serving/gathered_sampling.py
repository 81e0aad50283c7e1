"""DySample's `grid_sample` as four gathers, for export.

ONNX Runtime's GridSample works one value at a time on a CPU, and would take a quarter of GOI-YOLO's time. A gather
copies all the channels of a pixel at once.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

_DYSAMPLE_OPTIONS = {"mode": "bilinear", "padding_mode": "border", "align_corners": False}


def _neighbours(coordinate: Tensor, side: int) -> list[tuple[Tensor, Tensor]]:
    """For coordinates from -1 to 1, the pixel before and the pixel after: each one's index and weight."""
    position = ((coordinate + 1) * side - 1) / 2
    before = position.floor()
    share, index = position - before, before.long()
    return [(index.clamp(0, side - 1), 1 - share), ((index + 1).clamp(0, side - 1), share)]


def sample_by_gathering(maps: Tensor, grid: Tensor) -> Tensor:
    """[n, channels, rows, columns] read at x and y [n, height, width, 2] -> [n, channels, height, width]."""
    batch, channels, rows, columns = maps.shape
    pixels = maps.permute(0, 2, 3, 1).reshape(-1, channels)
    first_row = torch.arange(batch).view(-1, 1, 1) * rows
    across, down = _neighbours(grid[..., 0], columns), _neighbours(grid[..., 1], rows)
    first, *others = (
        F.embedding((first_row + row) * columns + column, pixels) * (row_weight * column_weight)[..., None]
        for row, row_weight in down
        for column, column_weight in across
    )
    return sum(others, first).permute(0, 3, 1, 2).contiguous()


class GatheredSampling(TorchFunctionMode):
    """Within this context, DySample's kind of `grid_sample` is done by `sample_by_gathering`."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is F.grid_sample and kwargs == _DYSAMPLE_OPTIONS:
            return sample_by_gathering(*args)
        return func(*args, **(kwargs or {}))
