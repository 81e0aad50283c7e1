"""Generated demo data in ExDark's own layout, so that the default run needs no network and uses the real reader."""

from pathlib import Path

import cv2
import numpy as np

from components.data.demo_objects import OBJECTS
from components.data.demo_scene import draw_scene

CLASS_CODES = {"Bottle": 3, "Car": 5, "Cat": 6, "People": 11}  # in ExDark's list
SET_CODES = (1, 1, 1, 1, 2, 1, 1, 1, 1, 3)  # train, validation and test at 8:1:1


def generate_demo(folder: Path, seed: int, count: int = 480) -> None:
    """Write `count` night scenes into `folder`. Each depends only on the seed and its own number."""
    classes = list(OBJECTS)
    for name in classes:
        (folder / "ExDark" / name).mkdir(parents=True, exist_ok=True)
        (folder / "ExDark_Annno" / name).mkdir(parents=True, exist_ok=True)

    listing = ["Name | Class | Light | In/Out | Train/Val/Test"]
    for number in range(count):
        turn, position = divmod(number, len(classes))
        first, file_name = classes[position], f"demo_{number + 1:05d}.jpg"
        scene = draw_scene(first, np.random.default_rng([seed % 2**64, number]))
        _, encoded = cv2.imencode(".jpg", cv2.cvtColor(scene.image, cv2.COLOR_RGB2BGR), (cv2.IMWRITE_JPEG_QUALITY, 90))
        (folder / "ExDark" / first / file_name).write_bytes(encoded.tobytes())

        rows = [f"{name} {x} {y} {width} {height} 0 0 0 0 0 0 0" for name, (x, y, width, height) in scene.objects]
        _write_lines(folder / "ExDark_Annno" / first / f"{file_name}.txt", ["% bbGt version=3", *rows])
        place, subset = 2 if scene.outdoor else 1, SET_CODES[turn % len(SET_CODES)]
        listing.append(f"{file_name} {CLASS_CODES[first]} {scene.light.code} {place} {subset}")
    _write_lines(folder / "imageclasslist.txt", listing)


def _write_lines(path: Path, lines: list[str]) -> None:
    path.write_text("\n".join(lines) + "\n", encoding="utf-8", newline="")
