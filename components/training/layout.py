"""A network's trainable parameters as one flat vector, so that an update or an exchange is a few operations."""

from collections.abc import Callable
from itertools import accumulate, groupby

import torch
from torch import Tensor, nn

from models.layers import ConvNorm

_ALIGNMENT = 4  # floats; compiled kernels want their inputs on 16-byte boundaries


def _hidden_kernels(network: nn.Module) -> set[Tensor]:
    """Kernels that batch norm follows, whose scale therefore does not matter, if they stack with no padding."""
    kernels = (module.conv.weight for module in network.modules() if isinstance(module, ConvNorm))
    return {kernel for kernel in kernels if kernel.numel() % _ALIGNMENT == 0}


class Layout:
    """Hidden kernels come first, equal shapes together, so that each shape is one stack of matrices."""

    def __init__(self, network: nn.Module) -> None:
        hidden = _hidden_kernels(network)
        trainable = {name: value for name, value in network.named_parameters() if value.requires_grad}
        self.hidden = {name for name, value in trainable.items() if value in hidden}
        self.shapes = {
            name: trainable[name].shape
            for name in sorted(trainable, key=lambda name: (name not in self.hidden, trainable[name].shape, name))
        }
        padded = [-(-shape.numel() // _ALIGNMENT) * _ALIGNMENT for shape in self.shapes.values()]
        *starts, self.size = accumulate(padded, initial=0)
        self.starts = dict(zip(self.shapes, starts, strict=True))

        self.stacks: list[tuple[int, int, int]] = []  # count, rows and columns
        for shape, names in groupby((name for name in self.shapes if name in self.hidden), self.shapes.__getitem__):
            self.stacks.append((len(list(names)), shape[0], shape[1:].numel()))

    def views(self, flat: Tensor) -> dict[str, Tensor]:
        """Each parameter's part of `flat`, in its own shape; kernels are channels-last."""
        views = {}
        for name, shape in self.shapes.items():
            part = flat[self.starts[name] :][: shape.numel()]
            kernel = len(shape) == 4
            views[name] = part.view(shape[0], *shape[2:], shape[1]).permute(0, 3, 1, 2) if kernel else part.view(shape)
        return views

    def bind(self, network: nn.Module) -> Tensor:
        """Move the network's parameters into a new flat vector, and return it."""
        flat = torch.zeros(self.size, device=next(network.parameters()).device)
        for name, view in self.views(flat).items():
            parameter = network.get_parameter(name)
            parameter.data = view.copy_(parameter.data)
        return flat

    def mask(self, chosen: Callable[[str, torch.Size], bool], device: torch.device) -> Tensor:
        """1 at the chosen parameters, and 0 elsewhere."""
        flat = torch.zeros(self.size)
        for name, view in self.views(flat).items():
            view.fill_(chosen(name, view.shape))
        return flat.to(device)
