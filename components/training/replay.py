"""CUDA graphs: a function's thousand kernel launches become one."""

from collections import Counter
from collections.abc import Callable

import torch
from torch import Tensor

# Compiling, cuDNN's search and lazy allocations happen in these, and none of them may be captured.
_CALLS_BEFORE_CAPTURE = 2


class Replayed:
    """Runs `function`, which gives its results by writing into tensors that outlive it, as one graph a shape.

    Each call runs the function's work exactly once, so warming up changes no result.
    """

    def __init__(self, function: Callable[..., None], pool: tuple[int, int]) -> None:
        self.function, self.pool = function, pool
        self.stream = torch.cuda.Stream()
        self.calls: Counter[tuple[torch.Size, ...]] = Counter()
        self.graphs: dict[tuple[torch.Size, ...], tuple[torch.cuda.CUDAGraph, list[Tensor]]] = {}

    def __call__(self, *inputs: Tensor) -> None:
        shapes = tuple(tensor.shape for tensor in inputs)
        self.calls[shapes] += 1
        if self.calls[shapes] <= _CALLS_BEFORE_CAPTURE:
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                self.function(*inputs)
            torch.cuda.current_stream().wait_stream(self.stream)
            return
        if shapes not in self.graphs:
            graph, fixed = torch.cuda.CUDAGraph(), [tensor.clone() for tensor in inputs]
            # Other threads (prefetching, NCCL's watchdog) go on calling CUDA meanwhile.
            with torch.cuda.graph(graph, self.pool, self.stream, capture_error_mode="thread_local"):  # type: ignore[arg-type]
                self.function(*fixed)
            self.graphs[shapes] = graph, fixed
        graph, fixed = self.graphs[shapes]
        for slot, tensor in zip(fixed, inputs, strict=True):
            slot.copy_(tensor)
        graph.replay()
