"""Training batches on the device, from pixels that either live there or are sent ahead of each step."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from components.data.cache import DecodedImages
from components.training.plan import BatchPlan, Planner
from components.training.render import Scene, render
from models.assigner import Targets

_RESIDENT_SHARE_OF_FREE_MEMORY = 0.4


def fits_on(device: torch.device, decoded: DecodedImages) -> bool:
    """On a CPU the memory map is used in place, whatever its size."""
    if device.type != "cuda":
        return True
    return decoded.pixels.nbytes < _RESIDENT_SHARE_OF_FREE_MEMORY * torch.cuda.mem_get_info(device)[0]


def send(array: NDArray[Any], device: torch.device) -> Tensor:
    """To the device, without waiting for the work that is queued on it."""
    tensor = torch.from_numpy(array.astype(np.float32) if array.dtype == np.float64 else array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


class Batches:
    def __init__(
        self, planner: Planner, decoded: DecodedImages, device: torch.device, *, resident: bool, compiled: bool
    ) -> None:
        self.planner, self.decoded, self.device = planner, decoded, device
        self.resident = torch.from_numpy(decoded.pixels).to(device) if resident else None
        self.render = torch.compile(render, fullgraph=True, dynamic=False) if compiled else render

    def _stage(self, plan: BatchPlan) -> tuple[Tensor, NDArray[np.int64]]:
        """The plan's images in pinned memory, in a buffer whose size never changes, and where each starts."""
        slot = self.planner.recipe.image_size**2
        staged = torch.empty((plan.images.size * slot, 3), dtype=torch.uint8, pin_memory=self.device.type == "cuda")
        starts = np.arange(plan.images.size).reshape(plan.images.shape) * slot
        used = plan.tile_sizes[..., 0] > 0
        for start, image in zip(starts[used], plan.images[used], strict=True):
            pixels = self.decoded.image(image).reshape(-1, 3)
            staged.numpy()[start : start + len(pixels)] = pixels
        return staged, starts

    def _with_pixels(self, plans: Iterator[BatchPlan]) -> Iterator[tuple[BatchPlan, Tensor, NDArray[np.int64]]]:
        if self.resident is not None:
            yield from ((plan, self.resident, self.decoded.starts[plan.images]) for plan in plans)
            return
        with ThreadPoolExecutor(2) as pool:
            ahead = []
            for plan in plans:
                ahead.append((plan, pool.submit(self._stage, plan)))
                if len(ahead) > 2:
                    due, staging = ahead.pop(0)
                    yield due, *staging.result()
            yield from ((plan, *staging.result()) for plan, staging in ahead)

    def epoch(self, epoch: int, rank: int = 0, workers: int = 1) -> Iterator[tuple[Tensor, Targets]]:
        relight = self.planner.recipe.augmentation.lighting is not None
        for plan, pixels, starts in self._with_pixels(self.planner.epoch(epoch, rank, workers)):
            parts = (starts, plan.tile_sizes, plan.corner, plan.scale, plan.flip, plan.hsv_gains, plan.lighting)
            scene = Scene(*(send(part, self.device) for part in parts))
            images = self.render(pixels.to(self.device, non_blocking=True), scene, plan.size, relight)
            yield images, Targets(*(send(part, self.device) for part in self.planner.targets(plan)))
