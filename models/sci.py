"""Self-calibrated illumination (SCI): brightens a picture by dividing it by an estimate of its lighting."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from models.layers import ConvNorm

STAGES = 3
# Half of the 24 shifts in a 5×5 neighbourhood; each stands for its opposite too.
_SHIFTS = [(down, right) for down in range(3) for right in range(-2, 3) if (down, right) > (0, 0)]
_TO_YCBCR = ((0.257, 0.504, 0.098), (-0.148, -0.291, 0.439), (0.439, -0.368, -0.071))


def _conv(inputs: int, outputs: int) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, outputs, 3, padding=1)
    nn.init.normal_(conv.weight, std=0.02)
    conv.bias = nn.Parameter(torch.zeros(outputs))
    return conv


def _normalised(inputs: int, outputs: int) -> ConvNorm:
    norm = nn.BatchNorm2d(outputs)
    nn.init.normal_(norm.weight, 1, 0.02)
    return ConvNorm(_conv(inputs, outputs), norm, nn.ReLU())


class SCI(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.enter, self.refine, self.leave = _conv(3, 3), _normalised(3, 3), _conv(3, 3)

    def illumination(self, images: Tensor) -> Tensor:
        features = F.relu(self.enter(images))
        return (images + torch.sigmoid(self.leave(features + self.refine(features)))).clamp(1e-4, 1)

    def forward(self, images: Tensor) -> Tensor:
        return (images / self.illumination(images)).clamp(0, 1)


def smoothness(illumination: Tensor, guide: Tensor) -> Tensor:
    """Variation of `illumination`, forgiven where the colour of `guide` changes too."""
    colour = torch.einsum("oc,bchw->bohw", guide.new_tensor(_TO_YCBCR), guide)
    rows, columns = guide.shape[2:]
    total = guide.new_zeros(())
    for down, right in _SHIFTS:
        here = (..., slice(rows - down), slice(max(-right, 0), columns - max(right, 0)))
        there = (..., slice(down, None), slice(max(right, 0), columns - max(-right, 0)))
        weight = torch.exp((colour[here] - colour[there]).square().sum(1) / -200)
        total = total + 2 * (weight * (illumination[here] - illumination[there]).abs().sum(1)).mean()
    return total


class SCIObjective(nn.Module):
    """SCI's loss, which needs no reference picture. The calibrator exists for training alone."""

    def __init__(self, enhancer: SCI) -> None:
        super().__init__()
        self.enhancer = enhancer
        self.enter, self.leave = _normalised(3, 16), _conv(16, 3)
        self.shared = nn.Sequential(_normalised(16, 16), _normalised(16, 16))

    def calibration(self, enhanced: Tensor) -> Tensor:
        features = self.enter(enhanced)
        for _ in range(3):
            features = features + self.shared(features)
        return enhanced - torch.sigmoid(self.leave(features))

    def forward(self, images: Tensor) -> Tensor:
        loss, calibrated = images.new_zeros(()), images
        for stage in range(1, STAGES + 1):
            illumination = self.enhancer.illumination(calibrated)
            loss = loss + 1.5 * F.mse_loss(illumination, calibrated) + smoothness(illumination, calibrated)
            if stage < STAGES:
                calibrated = images + self.calibration((images / illumination).clamp(0, 1))
        return loss
