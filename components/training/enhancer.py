"""Fits a detector's enhancer on the training images, before the detector is trained."""

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from components.data.cache import DecodedImages
from components.training.recipe import Recipe
from models.sci import SCI, SCIObjective
from models.zero_dce import ZeroDCE, ZeroDCEObjective

# Lighting is smooth, so a small copy of each picture teaches it at a fraction of the cost.
_SIDE = 96


def _pictures(decoded: DecodedImages, count: int, darkest_of: int, seed: int) -> NDArray[np.int64]:
    """`count` positions in a random order: the darkest of `darkest_of` times as many."""
    drawn = np.random.default_rng(seed).integers(len(decoded.sizes), size=count * darkest_of)
    brightness = [decoded.image(position)[::8, ::8].mean() for position in drawn]
    return drawn[np.sort(np.argsort(brightness, kind="stable")[:count])]


def fit_enhancer(enhancer: nn.Module, decoded: DecodedImages, recipe: Recipe) -> None:
    """One picture a step. The enhancer is left frozen and in evaluation mode."""
    if not isinstance(enhancer, SCI | ZeroDCE):
        return
    # On bright, detailed pictures SCI's loss is lowest when it does nothing, and the published rate is slow to move it.
    darkest_of, rate = (4, 3e-3) if recipe.name == "fast" and isinstance(enhancer, SCI) else (1, 3e-4)
    device = next(enhancer.parameters()).device
    objective = SCIObjective(enhancer) if isinstance(enhancer, SCI) else ZeroDCEObjective(enhancer)
    objective.to(device).train().requires_grad_(True)
    optimizer = torch.optim.Adam(objective.parameters(), lr=rate, weight_decay=3e-4)
    for position in _pictures(decoded, recipe.enhancer_steps, darkest_of, recipe.seed):
        small = cv2.resize(decoded.image(position), (_SIDE, _SIDE), interpolation=cv2.INTER_LINEAR)
        objective(torch.from_numpy(small).to(device)[None].permute(0, 3, 1, 2) / 255).backward()
        nn.utils.clip_grad_norm_(objective.parameters(), 5)
        optimizer.step()
        optimizer.zero_grad()
    enhancer.eval().requires_grad_(False)
