"""A network's size and cost, counted as the papers count them."""

import torch
from torch import Tensor, nn

from models.detector import Detector
from models.fuse import fused


def parameter_count(network: nn.Module) -> int:
    return sum(parameter.numel() for parameter in network.parameters())


def gflops(detector: Detector, image_size: int) -> float:
    """Twice the multiply-accumulates of the fused network's convolutions, on one square image."""
    products = []

    def count(conv: nn.Module, _inputs: object, output: Tensor) -> None:
        products.append(output.numel() * conv.get_parameter("weight")[0].numel())

    network = fused(detector).cpu()
    for module in network.modules():
        if isinstance(module, nn.Conv2d):
            module.register_forward_hook(count)
    network(torch.zeros(1, 3, image_size, image_size))
    return 2 * sum(products) / 1e9
