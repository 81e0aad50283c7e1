"""Mosaic, affine, flip, colour and lighting for a whole batch, in one pass over the output's pixels."""

from typing import NamedTuple

import torch
from torch import Tensor

from components.serving.runtime import PADDING


class Scene(NamedTuple):
    """A `BatchPlan` on the device."""

    tile_starts: Tensor  # [batch, 4]: each tile's first pixel
    tile_sizes: Tensor  # [batch, 4, 2]
    corner: Tensor  # [batch, 2]
    scale: Tensor  # [batch]
    flip: Tensor  # [batch]
    hsv_gains: Tensor  # [batch, 3]
    lighting: Tensor  # [batch, 2]


def _taps(from_corner: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Bilinear reading along one axis: the two source pixels, the second's weight, and whether the tile is there."""
    position = torch.where(from_corner < 0, from_corner + lengths, from_corner)
    last = (lengths - 1).clamp(min=0)
    centre = (position - 0.5).clamp(min=0).minimum(last)
    low = centre.long()
    return low, (low + 1).minimum(last), centre - low, (position >= 0) & (position < lengths)


def _sample(pixels: Tensor, scene: Scene, size: int) -> tuple[Tensor, Tensor]:
    """Colour planes in 0 to 255, [3, batch, size, size], and where a tile covers them, [batch, size, size]."""
    centres = torch.arange(size, device=pixels.device) + 0.5
    x = (torch.where(scene.flip[:, None], size - centres, centres) - scene.corner[:, :1]) / scene.scale[:, None]
    y = (centres - scene.corner[:, 1:]) / scene.scale[:, None]
    right, below = (x >= 0)[:, None, :], (y >= 0)[:, :, None]

    # Each axis is worked out on a line, for both tiles that the other axis may choose, and only then spread out.
    widths, heights = scene.tile_sizes.view(-1, 2, 2, 2).unbind(3)
    starts = scene.tile_starts.view(-1, 2, 2)

    def along_x(values: Tensor) -> Tensor:
        return torch.where(right, values[:, :, 1:], values[:, :, :1])

    def along_y(values: Tensor) -> Tensor:
        return torch.where(below, values[:, 1:], values[:, :1])

    left, next_left, across, in_width = map(along_y, _taps(x[:, None, :], along_x(widths)))
    top, next_top, down, in_height = _taps(y[:, :, None], along_y(heights))
    top, next_top = (along_x(along_y(starts) + row * along_y(widths)) for row in (top, next_top))

    def read(positions: Tensor) -> Tensor:
        return pixels.T.gather(1, positions.flatten().expand(3, -1)).view(3, *positions.shape).float()

    upper, lower = (read(row + left).lerp(read(row + next_left), across) for row in (top, next_top))
    return upper.lerp(lower, along_x(down)), in_width & along_x(in_height)


def _scale_hsv(planes: Tensor, gains: Tensor) -> Tensor:
    """[3, batch, rows, columns] in 0 to 1, with hue (wrapping), saturation and value multiplied by [batch, 3]."""
    red, green, blue = planes
    hue_gain, saturation_gain, value_gain = gains.T[..., None, None]
    value = red.maximum(green).maximum(blue)
    chroma = value - red.minimum(green).minimum(blue)
    turn = torch.where(value == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    sixths = torch.where(value == red, green - blue, turn) / chroma.clamp(min=1e-6)
    sixths = torch.where(sixths < 0, sixths + 6, sixths) * hue_gain
    saturation = (chroma / value.clamp(min=1e-6) * saturation_gain).clamp(max=1)
    value = (value * value_gain).clamp(max=1)
    # A channel fades with the hue's distance, around the circle, from its own: 0, 2 and 4 sixths.
    own = 2 * torch.arange(3, device=planes.device).view(3, 1, 1, 1)
    fade = (2 - ((sixths - own).abs() - 3).abs()).clamp(0, 1)
    return value - value * saturation * fade


def render(pixels: Tensor, scene: Scene, size: int, relight: bool) -> Tensor:
    """From `DecodedImages.pixels` to channels-last RGB in 0 to 1, [batch, 3, size, size]."""
    planes, covered = _sample(pixels, scene, size)
    planes = _scale_hsv(torch.where(covered, planes, PADDING) / 255, scene.hsv_gains)
    if relight:
        gamma, contrast = scene.lighting.T[..., None, None]
        # Rounded to 8 bits, since losing the darkest levels is part of what the model must learn to bear.
        relit = (255 * contrast * (planes.clamp(min=1e-9).log() * gamma).exp()).round().clamp(max=255) / 255
        planes = torch.where(covered, relit, planes)
    return torch.stack(planes.unbind(), -1).permute(0, 3, 1, 2)
