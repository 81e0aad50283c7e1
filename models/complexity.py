"""A network's size and cost, counted as the papers count them."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from models.detector import Detector
from models.fuse import fused


class Complexity(NamedTuple):
    """Of the fused network. The enhancer is counted apart, because the papers' tables leave it out."""

    parameters: int
    gflops: float  # twice the multiply-accumulates of the convolutions, on one square image
    enhancer_parameters: int
    enhancer_gflops: float


def parameter_count(network: nn.Module) -> int:
    return sum(parameter.numel() for parameter in network.parameters())


def complexity(detector: Detector, image_size: int) -> Complexity:
    operations: dict[nn.Module, float] = {}

    def count(conv: nn.Module, _inputs: object, output: Tensor) -> None:
        operations[conv] = 2e-9 * output.numel() * conv.get_parameter("weight")[0].numel()

    network = fused(detector).cpu()
    for module in network.modules():
        if isinstance(module, nn.Conv2d):
            module.register_forward_hook(count)
    network(torch.zeros(1, 3, image_size, image_size))
    enhancing = sum(operations.pop(module, 0.0) for module in network.enhancer.modules())
    enhancer_parameters = parameter_count(network.enhancer)
    detector_parameters = parameter_count(network) - enhancer_parameters
    return Complexity(detector_parameters, sum(operations.values()), enhancer_parameters, enhancing)
