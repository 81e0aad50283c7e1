"""Fits a detector's enhancer on the training images, before the detector is trained."""

import cv2
import numpy as np
import torch
from torch import nn

from components.data.cache import DecodedImages
from models.sci import SCI, SCIObjective
from models.zero_dce import ZeroDCE, ZeroDCEObjective

# Lighting is smooth, so a small copy of each picture teaches it at a fraction of the cost.
_SIDE = 96


def fit_enhancer(enhancer: nn.Module, decoded: DecodedImages, steps: int, seed: int) -> None:
    """One picture a step. The enhancer is left frozen and in evaluation mode."""
    if not isinstance(enhancer, SCI | ZeroDCE):
        return
    device = next(enhancer.parameters()).device
    objective = SCIObjective(enhancer) if isinstance(enhancer, SCI) else ZeroDCEObjective(enhancer)
    objective.to(device).train().requires_grad_(True)
    optimizer = torch.optim.Adam(objective.parameters(), lr=3e-4, weight_decay=3e-4)
    for position in np.random.default_rng(seed).integers(len(decoded.sizes), size=steps):
        small = cv2.resize(decoded.image(position), (_SIDE, _SIDE), interpolation=cv2.INTER_LINEAR)
        objective(torch.from_numpy(small).to(device)[None].permute(0, 3, 1, 2) / 255).backward()
        nn.utils.clip_grad_norm_(objective.parameters(), 5)
        optimizer.step()
        optimizer.zero_grad()
    enhancer.eval().requires_grad_(False)
