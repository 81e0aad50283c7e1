"""Small datasets for the tests of the split."""

import hashlib

import cv2
import numpy as np

from components.data.dataset import Dataset, Sample
from components.data.demo_objects import OBJECTS
from components.data.demo_scene import draw_scene


def sample(name, content=None, subset=None, boxes=1):
    """Samples with equal `content` are the same file."""
    digest = hashlib.sha256(content or name.encode()).hexdigest()
    boxes_xyxy = np.tile([0.0, 0, 8, 8], (boxes, 1))
    return Sample(name, digest, 8, 8, boxes_xyxy, np.zeros(boxes, np.int64), np.zeros(boxes, np.bool_), subset=subset)


def dataset_of(samples, files=None):
    return Dataset("made", ("thing",), (1,), tuple(samples), lambda one: files[one.name])


def pictures(images):
    """A dataset from {name: RGB pixels}."""
    files = {name: cv2.imencode(".bmp", image[..., ::-1])[1].tobytes() for name, image in images.items()}
    return dataset_of([sample(name, encoded) for name, encoded in files.items()], files)


def scenes(count, seed=0):
    rng = np.random.default_rng(seed)
    return [draw_scene(rng.choice(list(OBJECTS)), rng).image for _ in range(count)]
