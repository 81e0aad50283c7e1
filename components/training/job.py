"""What the training loop is given, and how it sets up its device and its network."""

import math
import os
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn

from components.data.cache import DecodedImages
from components.data.dataset import Dataset
from components.errors import UserError
from components.hardware import keep_freed_memory
from components.training.config import Auto
from components.training.enhancer import fit_enhancer
from components.training.initial_weights import start_from
from components.training.recipe import Recipe
from components.training.workers import copy_from_first
from models.architecture import Architecture
from models.detector import Detector
from models.head import BINS, Level

# For each image size, since each is compiled anew. A chosen threshold, not a measured one.
_PIXELS_THAT_REPAY_COMPILING = 400_000 * 640**2


@dataclass(frozen=True)
class TrainingJob:
    architecture: Architecture
    recipe: Recipe
    train: Dataset
    val: Dataset
    cache_folder: Path
    device: torch.device
    compile: bool | Auto = "auto"
    deterministic: bool = False
    init: Path | None = None

    @property
    def precision(self) -> torch.dtype:
        if self.device.type != "cuda":
            return torch.float32
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16

    def compiles(self, epochs_left: int, workers: int) -> bool:
        if not isinstance(self.compile, str):
            return self.compile
        pixels = epochs_left * len(self.train.samples) * self.recipe.image_size**2 / workers
        return self.device.type == "cuda" and pixels > _PIXELS_THAT_REPAY_COMPILING * len(self.recipe.growth)


def check_determinism(architecture: Architecture, on_gpu: bool) -> None:
    if on_gpu and architecture.upsampler == "dysample":
        raise UserError(
            "train.deterministic cannot be met for a model with DySample on a GPU: PyTorch has no deterministic "
            "backward pass for grid_sample. Train on a CPU, or set train.deterministic to false."
        )


def prepare_device(job: TrainingJob) -> None:
    if job.device.type != "cuda":
        keep_freed_memory()
        return
    torch.cuda.set_device(job.device)
    torch.backends.cudnn.benchmark = not job.deterministic
    if job.deterministic:
        check_determinism(job.architecture, on_gpu=True)
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True)


def _prepare_for_fast_recipe(detector: Detector, image_size: int) -> None:
    for module in detector.modules():
        if isinstance(module, Level):
            # Boxes start about 4 cells wide instead of 15, so that anchors overlap their objects at once.
            module.box_output.bias = nn.Parameter((1 - 0.4 * torch.arange(BINS)).repeat(4))
            # The prior is five objects at 640 px. A smaller picture holds as many in fewer cells.
            module.class_output.get_parameter("bias").data += 2 * math.log(640 / image_size)
        elif isinstance(module, nn.BatchNorm2d):
            # At the paper's 0.03 the statistics trail these quickly moving weights, and early validations score 0.
            module.momentum = 0.1


def initial_detector(job: TrainingJob, decoded: DecodedImages, fit: bool) -> Detector:
    """The seeded network, the same on every worker. Without `fit`, a checkpoint is about to replace its weights."""
    torch.manual_seed(job.recipe.seed)
    detector = Detector(job.architecture, len(job.train.classes))
    if job.recipe.name == "fast":
        _prepare_for_fast_recipe(detector, job.recipe.image_size)
    taken = start_from(job.init, detector, job.train.classes) if fit and job.init else None
    detector.to(job.device)
    if fit and not (taken and taken.enhancer):
        fit_enhancer(detector.enhancer, decoded, job.recipe)
        for tensor in detector.enhancer.state_dict().values():
            copy_from_first(tensor)
    return detector
