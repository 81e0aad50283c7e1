"""The weights file: safetensors, with all that is needed to use the weights in its header."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import safetensors
import safetensors.torch

from models.architecture import Architecture
from models.detector import Detector

FORMAT_VERSION = 1
# One entry, because safetensors orders several at random and equal weights should be equal bytes.
_HEADER_KEY = "lowlight"


class WeightsError(Exception):
    """The file is not one whose weights this release can use."""


@dataclass(frozen=True)
class TrainedModel:
    name: str
    detector: Detector
    classes: tuple[str, ...]
    category_ids: tuple[int, ...]
    image_size: int


def save_weights(path: Path, model: TrainedModel) -> None:
    header = {
        "format_version": FORMAT_VERSION,
        "name": model.name,
        "architecture": asdict(model.detector.architecture),
        "classes": model.classes,
        "category_ids": model.category_ids,
        "image_size": model.image_size,
    }
    tensors = {name: tensor.cpu().contiguous() for name, tensor in model.detector.state_dict().items()}
    # Written by Python, so that a full disk is an ordinary OSError.
    path.write_bytes(safetensors.torch.save(tensors, {_HEADER_KEY: json.dumps(header)}))


def load_weights(path: Path) -> TrainedModel:
    """The unfused model, on the CPU and in evaluation mode."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})[_HEADER_KEY])
        if header["format_version"] > FORMAT_VERSION:
            raise WeightsError(f"{path} was written by a newer release of lowlight. Upgrade to open it.")
        detector = Detector(Architecture(**header["architecture"]), len(header["classes"]))
        detector.load_state_dict(safetensors.torch.load_file(path))
        classes, category_ids = tuple(header["classes"]), tuple(header["category_ids"])
        return TrainedModel(header["name"], detector.eval(), classes, category_ids, header["image_size"])
    except (safetensors.SafetensorError, KeyError, RuntimeError, TypeError, ValueError) as error:
        cause = "is damaged, is not a lowlight weights file, or has a part that this copy of lowlight lacks"
        raise WeightsError(f"{path} {cause} ({error})") from error
