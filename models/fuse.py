"""The deployed form of a network: every batch norm folded, every two-branch convolution merged."""

import copy
from typing import TypeVar

from torch import nn

from models.layers import Foldable

Network = TypeVar("Network", bound=nn.Module)


def _fold_children(module: nn.Module) -> None:
    for name, child in module.named_children():
        if isinstance(child, Foldable):
            setattr(module, name, child.folded())
        else:
            _fold_children(child)


def fused(network: Network) -> Network:
    """A frozen copy in evaluation mode. `network` itself is left as it is."""
    result = copy.deepcopy(network).eval()
    _fold_children(result)
    return result.eval().requires_grad_(False)
