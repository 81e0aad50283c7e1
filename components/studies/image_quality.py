"""PSNR and SSIM of an enhancer, on pairs of a dark picture and its reference."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from components.data.cache import DecodedImages
from components.errors import UserError
from components.lighting import Condition
from components.serving.inputs import is_media, is_video
from components.serving.runtime import decode_image

Picture = NDArray[np.uint8]  # RGB, [height, width, 3]
DARKENING = Condition(gamma=2.0)
_WINDOW = 11
_IDENTICAL_DB = 100.0


def psnr(picture: Picture, reference: Picture) -> float:
    return min(cv2.PSNR(picture, reference), _IDENTICAL_DB)


def ssim(picture: Picture, reference: Picture) -> float:
    """With an 11 px Gaussian window of σ = 1.5, over the three channels and the places where the window fits."""

    def local_mean(values: NDArray[np.float64]) -> NDArray[np.float64]:
        edge = _WINDOW // 2
        return np.asarray(cv2.GaussianBlur(values, (_WINDOW, _WINDOW), 1.5), np.float64)[edge:-edge, edge:-edge]

    x, y = np.divide(picture, 255.0), np.divide(reference, 255.0)
    mean_x, mean_y = local_mean(x), local_mean(y)
    squares, product = mean_x**2 + mean_y**2, mean_x * mean_y
    luminance = (2 * product + 0.01**2) / (squares + 0.01**2)
    structure = (2 * (local_mean(x * y) - product) + 0.03**2) / (local_mean(x * x + y * y) - squares + 0.03**2)
    return float((luminance * structure).mean())


def darkened_pairs(decoded: DecodedImages) -> Iterator[tuple[Picture, Picture]]:
    """The brightest quarter of the pictures, which are the nearest thing to references that a dark dataset has."""
    usable = [position for position, size in enumerate(decoded.sizes) if size.min() >= _WINDOW]
    usable.sort(key=lambda position: -decoded.image(position).mean())
    for position in usable[: max(1, len(usable) // 4)]:
        yield DARKENING.table()[decoded.image(position)], decoded.image(position)


def paired_files(folder: Path) -> list[tuple[Path, Path]]:
    """From `low` and `high` in the folder, matched by name without the extension."""
    inside = {path.name.lower(): path for path in folder.glob("*") if path.is_dir()}
    if not {"low", "high"} <= set(inside):
        raise UserError(f"{folder} must hold the folders low and high, with dark pictures and their references.")
    low, high = (
        [p for p in sorted(inside[side].iterdir()) if is_media(p) and not is_video(p) and not p.name.startswith(".")]
        for side in ("low", "high")
    )
    references = {path.stem: path for path in high}
    if len(references) < len(high):
        raise UserError(f"{inside['high']} has two pictures whose names differ only in the extension.")
    if lonely := [path for path in low if path.stem not in references]:
        raise UserError(f"{lonely[0]} has no reference of the same name in {inside['high']}.")
    if not low:
        raise UserError(f"{inside['low']} has no pictures.")
    return [(path, references[path.stem]) for path in low]


def _read(path: Path) -> Picture:
    try:
        return decode_image(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} cannot be read: {error}") from error


def read_pairs(files: list[tuple[Path, Path]]) -> Iterator[tuple[Picture, Picture]]:
    for low, high in files:
        dark, reference = _read(low), _read(high)
        if dark.shape != reference.shape or min(dark.shape[:2]) < _WINDOW:
            raise UserError(f"{low} and {high} must be of one size, at least {_WINDOW} px a side.")
        yield dark, reference


@torch.no_grad()
def enhancer_quality(
    enhancer: nn.Module, pairs: Iterator[tuple[Picture, Picture]], device: torch.device
) -> dict[str, float]:
    """The mean over the pairs, with the output rounded to 8 bits as a saved picture would be."""
    scores = []
    for dark, reference in pairs:
        enhanced = enhancer(torch.tensor(dark, device=device).permute(2, 0, 1)[None] / 255)[0]
        picture = (255 * enhanced.clamp(0, 1)).round().byte().permute(1, 2, 0).contiguous().cpu().numpy()
        scores.append((psnr(picture, reference), ssim(picture, reference)))
    return dict(zip(("psnr", "ssim"), np.mean(scores, 0).tolist(), strict=True))
