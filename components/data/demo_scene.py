"""One generated night scene: a street or a room, objects, lamps and sensor noise."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from components.data.demo_objects import OBJECTS, draw_object

Pixels = NDArray[np.float32]  # [height, width, 3], RGB in 0 to 1
BoxXYWH = tuple[int, int, int, int]

LONG_SIDE = 256
ASPECTS = (4 / 3, 4 / 3, 3 / 2, 16 / 10, 1, 3 / 4, 2 / 3)


@dataclass(frozen=True)
class Light:
    code: int  # in ExDark's list
    ambient: tuple[float, float]
    lamps: tuple[int, int]
    tint: tuple[float, float, float]


LIGHTS = (
    Light(1, (0.22, 0.32), (0, 0), (1.0, 1.0, 1.0)),  # Low
    Light(2, (0.35, 0.55), (0, 0), (1.0, 0.93, 0.82)),  # Ambient
    Light(4, (0.25, 0.40), (1, 1), (1.0, 0.95, 0.88)),  # Single
    Light(5, (0.25, 0.40), (2, 4), (0.95, 0.97, 1.0)),  # Weak
    Light(6, (0.40, 0.55), (3, 5), (1.0, 0.95, 0.85)),  # Strong
    Light(10, (0.40, 0.60), (0, 1), (0.82, 0.88, 1.0)),  # Twilight
)


@dataclass(frozen=True)
class Scene:
    image: NDArray[np.uint8]  # [height, width, 3], RGB
    objects: list[tuple[str, BoxXYWH]]
    light: Light
    outdoor: bool


def _smooth_field(width: int, height: int, cells: int, spread: float, rng: np.random.Generator) -> Pixels:
    coarse = 1 + spread * rng.uniform(-1, 1, (cells, cells, 1)) + rng.uniform(-0.05, 0.05, (cells, cells, 3))
    return np.asarray(cv2.resize(coarse.astype(np.float32), (width, height)), np.float32)


def _backdrop(width: int, height: int, outdoor: bool, rng: np.random.Generator) -> Pixels:
    def dull() -> list[float]:
        return (rng.uniform(0.08, 0.34) * rng.uniform(0.85, 1.15, 3)).tolist()

    pixels = np.empty((height, width, 3), np.float32)
    horizon = int(height * rng.uniform(0.4, 0.8))
    cv2.rectangle(pixels, (0, 0), (width, horizon), dull(), cv2.FILLED)
    cv2.rectangle(pixels, (0, horizon), (width, height), dull(), cv2.FILLED)
    for _ in range(rng.integers(3, 8)):  # buildings, or doors and furniture
        left, top = int(rng.integers(-20, width)), int(rng.integers(0, horizon - 10))
        right = left + int(rng.integers(20, 70))
        cv2.rectangle(pixels, (left, top), (right, horizon), dull(), cv2.FILLED)
        if outdoor:
            for x, y in rng.integers((left + 2, top + 2), (right - 5, horizon - 5), (rng.integers(6), 2)).tolist():
                cv2.rectangle(pixels, (x, y), (x + 2, y + 3), (0.9, 0.85, 0.6), cv2.FILLED)
    for near, far in rng.integers(0, width, (rng.integers(4), 2)).tolist():  # road marks, or floorboards
        cv2.line(pixels, (far, horizon), (2 * near - width // 2, height), dull(), 2)
    return pixels * _smooth_field(width, height, 9, 0.35, rng)


def _overlap(first: BoxXYWH, second: BoxXYWH) -> float:
    """The share of the smaller box that the other covers."""
    (x1, y1, w1, h1), (x2, y2, w2, h2) = first, second
    across, down = min(x1 + w1, x2 + w2) - max(x1, x2), min(y1 + h1, y2 + h2) - max(y1, y2)
    return max(across, 0) * max(down, 0) / min(w1 * h1, w2 * h2)


def _arrange(first: str, width: int, height: int, rng: np.random.Generator) -> list[tuple[str, BoxXYWH]]:
    placed: list[tuple[str, BoxXYWH]] = []
    for name in [first, *rng.choice(list(OBJECTS), rng.choice(4, p=(0.1, 0.25, 0.35, 0.3))).tolist()]:
        for _ in range(20):
            size = min(width, height) * rng.uniform(0.25, 0.48)
            stretch = (OBJECTS[name][1] * rng.uniform(0.85, 1.15)) ** 0.5
            across, down = round(size * stretch), round(size / stretch)
            box = (int(rng.integers(width - across)), int(rng.integers(height - down)), across, down)
            if all(_overlap(box, other) < 0.05 for _, other in placed):
                placed.append((name, box))
                break
    return placed


def _lamp_glare(width: int, height: int, rng: np.random.Generator) -> NDArray[np.float32]:
    """[height, width]: a bright core in a wide halo."""
    across = np.arange(width, dtype=np.float32) - rng.uniform(0, width)
    down = np.arange(height, dtype=np.float32) - rng.uniform(0, 0.6 * height)
    return 1.3 / (1 + (across**2 + down[:, None] ** 2) / rng.uniform(2, 6) ** 2)


def draw_scene(first: str, rng: np.random.Generator) -> Scene:
    """A scene whose first object is of class `first`."""
    aspect = ASPECTS[rng.integers(len(ASPECTS))]
    width, height = round(LONG_SIDE * min(aspect, 1)), round(LONG_SIDE / max(aspect, 1))
    light, outdoor = LIGHTS[rng.integers(len(LIGHTS))], bool(rng.random() < 0.6)

    pixels = _backdrop(width, height, outdoor, rng)
    objects = _arrange(first, width, height, rng)
    for name, (x, y, across, down) in objects:
        sprite = draw_object(name, across, down, rng)
        behind = pixels[y : y + down, x : x + across]
        behind[:] = behind * (1 - sprite[..., 3:]) + sprite[..., :3]

    lit = _smooth_field(width, height, 3, 0.25, rng) * rng.uniform(*light.ambient)
    for _ in range(rng.integers(light.lamps[0], light.lamps[1] + 1)):
        glare = cv2.merge([_lamp_glare(width, height, rng)] * 3)
        lit += 0.5 * np.sqrt(glare)
        pixels += glare
    pixels = np.asarray(cv2.transform(pixels * lit, np.diag(light.tint)), np.float32)

    # Shot noise grows with the signal; read noise is there even in the black.
    deviation = np.sqrt(pixels * rng.uniform(0.0005, 0.003) + rng.uniform(0.005, 0.02) ** 2)
    pixels += deviation * rng.standard_normal(pixels.shape, np.float32)
    return Scene((255 * pixels).clip(0, 255).astype(np.uint8), objects, light, outdoor)
