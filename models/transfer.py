"""Starting from other weights: every layer that fits is carried over, and class rows are matched by name."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from models.detector import Detector


@dataclass(frozen=True)
class Donor:
    tensors: Mapping[str, Tensor]  # under `Detector`'s names
    classes: tuple[str, ...]


@dataclass(frozen=True)
class Taken:
    layers: tuple[str, ...]
    all_layers: tuple[str, ...]
    classes: tuple[str, ...]

    @property
    def enhancer(self) -> bool:
        return any(layer.startswith("enhancer.") for layer in self.layers)

    def describe(self) -> str:
        def count(layers: Sequence[str], part: str) -> int:
            return sum(layer.startswith(f"{part}.") for layer in layers)

        parts = dict.fromkeys(layer.split(".")[0] for layer in self.all_layers)
        shares = ", ".join(f"{part} {count(self.layers, part)} of {count(self.all_layers, part)}" for part in parts)
        return f"layers: {shares}; class rows: {', '.join(self.classes) or 'none'}"


def _layer(name: str) -> str:
    """A convolution and its batch norm are one layer: neither is of use without the other."""
    return name.rsplit(".", 1)[0].removesuffix(".conv").removesuffix(".norm")


@torch.no_grad()
def carry_over(donor: Donor, detector: Detector, classes: Sequence[str]) -> Taken:
    donor_rows = {name.casefold(): row for row, name in enumerate(donor.classes)}
    rows = {row: donor_rows[name.casefold()] for row, name in enumerate(classes) if name.casefold() in donor_rows}
    layers: dict[str, dict[str, Tensor]] = {}
    for name, tensor in detector.state_dict().items():
        if not name.endswith("num_batches_tracked"):
            layers.setdefault(_layer(name), {})[name] = tensor

    taken = []
    for layer, tensors in layers.items():
        by_class = layer.endswith("class_output")
        fixed = slice(1 if by_class else 0, None)
        fits = all(
            name in donor.tensors and donor.tensors[name].shape[fixed] == own.shape[fixed]
            for name, own in tensors.items()
        )
        if not fits or (by_class and not rows):
            continue
        taken.append(layer)
        for name, own in tensors.items():
            if by_class:
                own[list(rows)] = donor.tensors[name][list(rows.values())].to(own)
            else:
                own.copy_(donor.tensors[name])
    with_rows = any(layer.endswith("class_output") for layer in taken)
    return Taken(tuple(taken), tuple(layers), tuple(classes[row] for row in rows if with_rows))
