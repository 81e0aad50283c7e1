"""The generated demo's objects: four of ExDark's classes, each with its own outline, parts and typical colour."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

Colour = tuple[float, float, float]
CANVAS = 100  # shapes are drawn in hundredths of the object's width and height


class Sketch:
    def __init__(self) -> None:
        self.rgba = np.zeros((CANVAS, CANVAS, 4), np.uint8)

    def polygon(self, colour: Colour, *xy: float) -> None:
        cv2.fillPoly(self.rgba, [np.rint(xy).astype(np.int32).reshape(-1, 2)], (*colour, 255))

    def block(self, colour: Colour, x1: float, y1: float, x2: float, y2: float) -> None:
        self.polygon(colour, x1, y1, x2, y1, x2, y2, x1, y2)

    def oval(self, colour: Colour, x: float, y: float, radius_x: int, radius_y: int) -> None:
        cv2.ellipse(self.rgba, (round(x), round(y)), (radius_x, radius_y), 0, 0, 360, (*colour, 255), cv2.FILLED)


def _near(colour: Colour, rng: np.random.Generator) -> Colour:
    red, green, blue = (np.array(colour) + rng.uniform(-25, 25, 3)).clip(0, 255).tolist()
    return red, green, blue


def _bottle(sketch: Sketch, rng: np.random.Generator) -> None:
    neck, shoulder, label = rng.uniform(14, 20), rng.uniform(34, 46), rng.uniform(54, 64)
    left, right = 50 - neck, 50 + neck
    outline = (left, 0, right, 0, right, 22, 99, shoulder, 99, 99, 0, 99, 0, shoulder, left, 22)
    sketch.polygon(_near((40, 200, 80), rng), *outline)
    sketch.block(_near((215, 215, 200), rng), left - 3, 0, right + 3, 8)
    sketch.block(_near((215, 230, 200), rng), 0, label, 99, label + rng.uniform(12, 20))


def _car(sketch: Sketch, rng: np.random.Generator) -> None:
    paint, glass = _near((220, 45, 45), rng), _near((150, 180, 205), rng)
    back, front = rng.uniform(8, 26), rng.uniform(60, 72)
    sketch.polygon(paint, 0, 42, back - 8, 38, back, 0, front, 0, front + 14, 38, 99, 46, 99, 82, 0, 82)
    sketch.polygon(glass, back + 4, 10, front - 3, 10, front + 6, 37, back - 1, 37)
    sketch.block(paint, (back + front) / 2 - 2, 5, (back + front) / 2 + 2, 40)
    sketch.block((255, 245, 200), 91, 50, 99, 62)
    for x in (22, 77):
        sketch.oval((75, 75, 80), x, 81, 11, 18)
        sketch.oval((200, 200, 200), x, 81, 5, 8)


def _cat(sketch: Sketch, rng: np.random.Generator) -> None:
    fur, head = _near((230, 185, 50), rng), rng.uniform(28, 36)
    sketch.oval(fur, 45, 72, 38, 27)
    sketch.polygon(fur, 60, 99, 99, 95, 99, rng.uniform(25, 50), 88, 45, 87, 84, 60, 84)
    sketch.oval(fur, head, 35, 28, 22)
    for side in (-1, 1):
        sketch.polygon(fur, head + side * 27, 32, head + side * 25, 0, head + side * 4, 18)
        sketch.oval((30, 50, 20), head + side * 11, 33, 5, 5)
    for x in (42, 56, 68):
        sketch.polygon((140, 90, 25), x, 60, x + 6, 60, x + 3, 85)


def _person(sketch: Sketch, rng: np.random.Generator) -> None:
    coat, trousers, stride = _near((60, 110, 235), rng), _near((110, 115, 190), rng), rng.uniform(0, 16)
    for side in (-1, 1):
        foot = 50 + side * (8 + stride)
        sketch.polygon(trousers, 50, 55, 50 + side * 30, 55, foot + side * 24, 99, foot, 99)
        sketch.polygon(coat, 50, 22, 50 + side * 38, 22, 50 + side * 50, rng.uniform(46, 58), 50 + side * 30, 54)
    sketch.block(coat, 20, 22, 80, 62)
    sketch.oval(_near((205, 160, 130), rng), 50, 11, 22, 11)


# Each class's drawing and its usual width over height.
OBJECTS: dict[str, tuple[Callable[[Sketch, np.random.Generator], None], float]] = {
    "Bottle": (_bottle, 0.5),
    "Car": (_car, 1.7),
    "Cat": (_cat, 1.0),
    "People": (_person, 0.55),
}


def draw_object(name: str, width: int, height: int, rng: np.random.Generator) -> NDArray[np.float32]:
    """[height, width, 4] in 0 to 1: RGB multiplied by opacity, then opacity. The object touches all four edges."""
    sketch = Sketch()
    OBJECTS[name][0](sketch, rng)
    x, y, drawn_width, drawn_height = cv2.boundingRect(np.ascontiguousarray(sketch.rgba[..., 3]))
    tight = sketch.rgba[y : y + drawn_height, x : x + drawn_width]
    sprite = cv2.resize(tight, (width, height), interpolation=cv2.INTER_AREA).astype(np.float32)
    sprite /= 255
    return sprite[:, ::-1] if rng.random() < 0.5 else sprite
