"""Tiny datasets and jobs for tests of training. Importable, so that spawned workers can use them too."""

import hashlib
from dataclasses import replace

import cv2
import numpy as np
import torch

from components.data.dataset import Dataset, Sample
from components.lighting import LightingRanges
from components.training.config import TrainConfig
from components.training.job import TrainingJob
from components.training.recipe import resolve_recipe
from models.architecture import NAMED

COLOURS = ((255, 0, 0), (0, 255, 0))


def rectangles(count, seed=0, long_side=64):
    """Black pictures, each with one rectangle in its class's colour."""
    rng, samples, files = np.random.default_rng(seed), [], {}
    for index in range(count):
        width, height = rng.permutation([long_side, long_side * 3 // 4]).tolist()
        (left, top), label = rng.integers(0, long_side // 4, 2), index % 2
        right, bottom = np.add((left, top), rng.integers(long_side // 3, long_side // 2, 2))
        image = np.zeros((height, width, 3), np.uint8)
        image[top:bottom, left:right] = COLOURS[label]
        files[f"{index}.png"] = encoded = cv2.imencode(".png", image[..., ::-1])[1].tobytes()
        boxes = np.array([[left, top, right, bottom]], np.float64)
        digest = hashlib.sha256(encoded).hexdigest()
        samples.append(Sample(f"{index}.png", digest, width, height, boxes, np.array([label]), np.array([False])))
    return Dataset("rectangles", ("red", "green"), (1, 2), tuple(samples), lambda sample: files[sample.name])


def recipe_for(model="yolov8n", **config):
    config = TrainConfig(**{"epochs": 4, "image_size": 64, "batch_size": 4, "enhancer_steps": 2} | config)
    return resolve_recipe(config, NAMED[model], LightingRanges(), seed=0, demo=False, gpus=0)


def job_for(folder, model="yolov8n", images=8, val_images=2, **config):
    train, val = rectangles(images), rectangles(val_images, seed=1)
    return TrainingJob(NAMED[model], recipe_for(model, **config), train, val, folder / "decoded", torch.device("cpu"))


def without_colour_changes(recipe):
    return replace(recipe, augmentation=replace(recipe.augmentation, hsv=(0, 0, 0), lighting=None))
