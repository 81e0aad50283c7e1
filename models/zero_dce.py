"""Zero-DCE++: brightens a picture with a tone curve for each pixel. Dark-YOLO's paper compares SCI with it."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

WIDTH = 32
WELL_EXPOSED = 0.6


def _separable(inputs: int, outputs: int, activation: type[nn.Module] = nn.ReLU) -> nn.Module:
    depthwise = nn.Conv2d(inputs, inputs, 3, padding=1, groups=inputs)
    return nn.Sequential(depthwise, nn.Conv2d(inputs, outputs, 1), activation())


def _apply_curve(images: Tensor, strength: Tensor) -> Tensor:
    for _ in range(8):
        images = images + strength * (images.square() - images)
    return images


class ZeroDCE(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.chain = nn.ModuleList(_separable(inputs, WIDTH) for inputs in (3, WIDTH, WIDTH, WIDTH))
        self.joins = nn.ModuleList(
            [_separable(2 * WIDTH, WIDTH), _separable(2 * WIDTH, WIDTH), _separable(2 * WIDTH, 3, nn.Tanh)]
        )

    def strength(self, images: Tensor) -> Tensor:
        maps = [images]
        for layer in self.chain:
            maps.append(layer(maps[-1]))
        features = maps.pop()
        for layer in self.joins:
            features = layer(torch.cat([maps.pop(), features], 1))
        return features

    def forward(self, images: Tensor) -> Tensor:
        return _apply_curve(images, self.strength(images))


def _variation(maps: Tensor) -> Tensor:
    return maps.diff(dim=2).square().mean() + maps.diff(dim=3).square().mean()


class ZeroDCEObjective(nn.Module):
    """Keep local contrast, reach a good exposure, stay grey on average, and keep the curves smooth."""

    def __init__(self, enhancer: ZeroDCE) -> None:
        super().__init__()
        self.enhancer = enhancer

    def forward(self, images: Tensor) -> Tensor:
        strength = self.enhancer.strength(images)
        enhanced = _apply_curve(images, strength)
        contrast = 2 * _variation(F.avg_pool2d((enhanced - images).mean(1, keepdim=True), 4))
        exposure = (F.avg_pool2d(enhanced.mean(1, keepdim=True), 16) - WELL_EXPOSED).square().mean()
        tint = enhanced.mean((2, 3))
        colour = (tint - tint.roll(1, 1)).square().sum(1).mean()
        return contrast + 10 * exposure + 5 * colour + 1600 * _variation(strength)
