"""Boxes and captions on a picture."""

import colorsys
import threading
from collections.abc import Sequence
from functools import cache, lru_cache

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray


def class_colour(label: int) -> tuple[int, ...]:
    """Light, to stand out at night. Steps of the golden angle keep neighbouring classes apart."""
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb((0.13 + label * 0.381966) % 1, 0.6, 1))


@cache
def _font_file(characters: str) -> str:
    if characters:
        from components.serving.fonts import font_for  # Matplotlib is slow to import, and few names need it

        if font := font_for(f"{characters}Aa0."):
            return font.fname
    return "sans"  # OpenCV's own


@lru_cache(maxsize=64)
def _loaded(file: str, _thread: int) -> cv2.FontFace:
    """A large font is slow to load, and a face holds state, so each thread keeps its own."""
    return cv2.FontFace(file)


def draw_caption(image: NDArray[np.uint8], text: str, x: int, y: int, size: int, colour: Sequence[int]) -> None:
    """Black text on a plate whose lower left corner is at x, y, or as near as the picture allows."""
    unusual = "".join(character for character in text if not character.isascii())
    font, margin = _loaded(_font_file(unusual), threading.get_ident()), size // 4
    width, height = cv2.getTextSize((0, 0), text, (0, 0), font, size)[2] + 2 * margin, size + margin
    x, y = max(min(x, image.shape[1] - width), 0), max(y, height)
    cv2.rectangle(image, (x, y - height), (x + width, y), colour, cv2.FILLED)
    cv2.putText(image, text, (x + margin, y - margin), (0, 0, 0), font, size)


def draw_boxes(
    image: NDArray[np.uint8], boxes_xyxy: ArrayLike, captions: Sequence[str], labels: ArrayLike
) -> NDArray[np.uint8]:
    """A copy of an RGB picture with the boxes drawn, the first on top. An empty caption is left out."""
    canvas = np.array(image, order="C")
    thickness, size = max(round(max(image.shape) / 400), 1), max(round(max(image.shape) / 50), 11)
    corners = np.rint(boxes_xyxy).astype(int).tolist()
    boxes = list(zip(corners, captions, map(class_colour, np.asarray(labels).tolist()), strict=True))[::-1]
    for (left, top, right, bottom), _, colour in boxes:
        cv2.rectangle(canvas, (left, top), (right, bottom), colour, thickness)
    for (left, top, _, _), caption, colour in boxes:
        if caption:
            draw_caption(canvas, caption, left - thickness // 2, top, size, colour)
    return canvas
