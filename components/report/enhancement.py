"""Dark test images beside an enhancer's output, and the network's early features with and without it."""

from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from components.data.dataset import Dataset
from components.report.contents import Model
from components.report.pictures import embedded
from components.serving.runtime import PADDING, padded_side, resize_to_fit

if TYPE_CHECKING:
    from models.detector import Detector

SHOWN, SEARCHED, STRIDE = 4, 200, 4
_NAMES = {"sci": "SCI", "zero-dce": "Zero-DCE"}
_LONG_SIDE = 480


class Views(NamedTuple):
    """Each pair is without the enhancer, then with it."""

    name: str
    pictures: list[str]
    levels: list[float]  # mean brightness, 0 to 255
    features: list[str]


class Enhancement(NamedTuple):
    model: str
    enhancer: str
    views: list[Views]


def darkest(test: Dataset) -> list[int]:
    """Of up to SEARCHED images with objects, evenly spaced, so that a large split is not decoded whole."""
    labelled = [position for position, sample in enumerate(test.samples) if len(sample.labels)]
    searched = labelled[:: -(-len(labelled) // SEARCHED)]
    return sorted(searched, key=lambda position: test.image(test.samples[position]).mean())[:SHOWN]


def respond(detector: "Detector", rgb: NDArray[np.uint8]) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """The enhanced picture, and the strength of the features without and with it, [2, height / 4, width / 4]."""
    import torch

    height, width = rgb.shape[:2]
    canvas = np.full((padded_side(height), padded_side(width), 3), PADDING, np.uint8)
    top, left = (canvas.shape[0] - height) // 2, (canvas.shape[1] - width) // 2
    canvas[top : top + height, left : left + width] = rgb
    with torch.no_grad():
        plain = torch.from_numpy(canvas).permute(2, 0, 1)[None] / 255
        enhanced = detector.enhancer(plain)
        maps = detector.backbone.stage2(detector.backbone.stem(torch.cat([plain, enhanced])))
    maps = maps[..., top // STRIDE : -(-(top + height) // STRIDE), left // STRIDE : -(-(left + width) // STRIDE)]
    # A channel's usual level is the same everywhere and shows nothing; its departures from it do.
    strength = (maps - maps.flatten(2).median(2).values[..., None, None]).abs().mean(1)
    picture = enhanced[0, :, top : top + height, left : left + width].permute(1, 2, 0).clamp(0, 1).mul(255).round()
    return picture.byte().contiguous().numpy(), strength.numpy()


def _views(detector: "Detector", name: str, rgb: NDArray[np.uint8]) -> Views:
    enhanced, strength = respond(detector, rgb)
    # One scale for both, set a little under the peak, which is often the picture's edge.
    levels = (255 * strength / max(float(np.percentile(strength, 99)), 1e-6)).clip(0, 255).astype(np.uint8)
    maps = [cv2.cvtColor(cv2.applyColorMap(level, cv2.COLORMAP_INFERNO), cv2.COLOR_BGR2RGB) for level in levels]
    features = [np.asarray(cv2.resize(each, rgb.shape[1::-1]), np.uint8) for each in maps]
    shown = [embedded(picture, _LONG_SIDE) for picture in (rgb, enhanced, *features)]
    return Views(name, shown[:2], [float(rgb.mean()), float(enhanced.mean())], shown[2:])


def enhancements(test: Dataset, models: list[Model]) -> list[Enhancement]:
    """One for each model that has an enhancer. Without any, PyTorch is not imported."""
    models = [model for model in models if model.results["cost"]["enhancer_parameters"]]
    if not models:
        return []
    from models.weights import load_weights

    samples, found = [test.samples[position] for position in darkest(test)], []
    for model in models:
        trained = load_weights(model.weights)
        detector, size = trained.detector, trained.image_size
        views = [_views(detector, sample.name, resize_to_fit(test.image(sample), size)) for sample in samples]
        found.append(Enhancement(model.name, _NAMES[detector.architecture.enhancer], views))
    return found
