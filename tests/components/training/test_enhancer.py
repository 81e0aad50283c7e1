import numpy as np
import torch

from components.data.cache import DecodedImages
from components.training.enhancer import _pictures, fit_enhancer
from models.sci import SCI
from tests.training_support import recipe_for

LEVELS = np.array([200, 10, 150, 90], np.uint8)
FLAT = DecodedImages(LEVELS.repeat(64 * 3).reshape(-1, 3), np.arange(4) * 64, np.full((4, 2), 8))


def test_the_darkest_pictures_are_chosen_only_when_asked_for():
    assert set(_pictures(FLAT, 50, darkest_of=8, seed=0)) == {1}
    assert set(_pictures(FLAT, 50, darkest_of=1, seed=0)) == {0, 1, 2, 3}


def test_fitting_raises_the_gain_in_the_dark_and_then_freezes():
    torch.manual_seed(0)
    enhancer, dark = SCI().eval(), torch.full((1, 3, 16, 16), 0.04)
    before = enhancer(dark).mean()
    fit_enhancer(enhancer, FLAT, recipe_for("dark-yolo", enhancer_steps=20))
    assert enhancer(dark).mean() > 1.02 * before
    assert not enhancer.training and not any(parameter.requires_grad for parameter in enhancer.parameters())
