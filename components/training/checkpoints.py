"""Checkpoints: one safetensors file an epoch, with a checksum, so that a damaged one is passed over."""

import json
import logging
import zlib
from dataclasses import asdict, dataclass

import safetensors.torch
import torch
from torch import Tensor

from components.data.dataset import Dataset
from components.errors import UserError
from components.training.progress import Progress
from components.training.store import RunStore
from models.architecture import Architecture
from models.detector import Detector
from models.weights import TrainedModel

FORMAT_VERSION = 1
_KEPT = 2
_HEADER = "header"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checkpoint:
    progress: Progress
    tensors: dict[str, Tensor]  # on the CPU: `Learner.state`, and the weights to ship under "kept/"

    def part(self, name: str) -> dict[str, Tensor]:
        return {key.split("/", 1)[1]: value for key, value in self.tensors.items() if key.startswith(f"{name}/")}

    def model(self, name: str, architecture: Architecture, train: Dataset, image_size: int) -> TrainedModel:
        detector = Detector(architecture, len(train.classes))
        detector.load_state_dict(self.part("kept"))
        return TrainedModel(name, detector.eval(), train.classes, train.category_ids, image_size)


def checkpoint_names(store: RunStore) -> list[str]:
    """Oldest first. Each is epoch-<number>-<CRC-32 of the file>.safetensors."""
    return [name for name in store.names() if name.startswith("epoch-") and name.endswith(".safetensors")]


def save_checkpoint(store: RunStore, checkpoint: Checkpoint) -> None:
    header = json.dumps({"format_version": FORMAT_VERSION, "progress": asdict(checkpoint.progress)}).encode()
    content = safetensors.torch.save(
        checkpoint.tensors | {_HEADER: torch.frombuffer(bytearray(header), dtype=torch.uint8)}
    )
    stem = f"epoch-{len(checkpoint.progress.history):06d}"
    name = f"{stem}-{zlib.crc32(content):08x}.safetensors"
    store.write(name, content)
    # Any other file of this epoch or a later one was passed over as damaged.
    others = [other for other in checkpoint_names(store) if other != name]
    earlier = [other for other in others if other < stem]
    for other in set(others) - set(earlier[1 - _KEPT :]):
        store.remove(other)


def load_checkpoint(store: RunStore) -> Checkpoint | None:
    """The newest whole checkpoint, if there is one."""
    for name in reversed(checkpoint_names(store)):
        content = store.read(name)
        if not name.endswith(f"-{zlib.crc32(content):08x}.safetensors"):
            log.warning("Passing over the damaged checkpoint %s/%s", store.address, name)
            continue
        tensors = safetensors.torch.load(content)
        header = json.loads(tensors.pop(_HEADER).numpy().tobytes())
        if header["format_version"] > FORMAT_VERSION:
            raise UserError(f"{store.address}/{name} was written by a newer release of lowlight. Upgrade to open it.")
        return Checkpoint(Progress.from_dict(header["progress"]), tensors)
    return None
