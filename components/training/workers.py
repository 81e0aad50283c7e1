"""Collectives over PyTorch's default process group. With no group there is one worker, and they do nothing."""

from typing import Any, TypeVar

import torch.distributed as dist
from torch import Tensor

Value = TypeVar("Value")


def worker_count() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def worker_rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def sum_over_workers(tensor: Tensor) -> None:
    if worker_count() > 1:
        dist.all_reduce(tensor)


def copy_from_first(tensor: Tensor) -> None:
    if worker_count() > 1:
        dist.broadcast(tensor, 0)


def gathered(value: Value) -> list[Value]:
    """Every worker's value, on every worker."""
    if worker_count() == 1:
        return [value]
    values: list[Any] = [None] * worker_count()
    dist.all_gather_object(values, value)
    return values
