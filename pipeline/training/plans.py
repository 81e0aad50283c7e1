"""From parameters to all that one training needs. The train stage, searches and studies share it."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from components.data.dataset import SUBSETS, Dataset
from components.errors import UserError
from components.lighting import LightingRanges
from components.training.config import TrainConfig
from components.training.initial_weights import start_from
from components.training.job import check_determinism
from components.training.recipe import resolve_recipe, resolve_workers
from models.architecture import Architecture
from models.detector import Detector
from pipeline.data_hash import data_hash
from pipeline.initial_weights import fetch_initial_weights
from pipeline.subsets import open_subsets
from pipeline.training.runs import Request, Run
from pipeline.training.worker import WorkOrder
from pipeline.workspace import DataFolders, Workspace

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class SplitData:
    ratio: str  # as `data.split` gives it
    train: Dataset
    val: Dataset
    test: Dataset


def open_data(workspace: Workspace, ratio: str, split_path: Path | None = None) -> SplitData:
    """Divided by the workspace's split, unless another file is given."""
    subsets = dict(zip(SUBSETS, open_subsets(workspace, *SUBSETS, split_path=split_path), strict=True))
    for subset in ("train", "val"):
        if not any((~sample.crowd).any() for sample in subsets[subset].samples):
            raise UserError(f"The {subset} split has no labelled objects. Add labelled images, or change data.split.")
    return SplitData(ratio, **subsets)


@dataclass(frozen=True, eq=False)
class Plan:
    request: Request
    config: TrainConfig
    data: SplitData
    init: Path | None

    def order(self, workspace: Workspace, run: Run) -> WorkOrder:
        init = f"init{self.init.suffix}" if self.init else None
        # The weights' hash is part of the run's identity, so a copy that is there is the right one.
        if self.init and init and init not in run.store.names():
            run.store.write(init, self.init.read_bytes())
        request, data = self.request, workspace.fetch_data or DataFolders(workspace.shards, workspace.decoded)
        train, val = ([sample.name for sample in subset.samples] for subset in (self.data.train, self.data.val))
        where = data, (train, val), run.store.address, init
        return WorkOrder(request.model, request.architecture, run.recipe, self.config, *where)


def check_inits(plans: list[Plan]) -> None:
    """Say what the starting weights give each architecture, or refuse them."""
    for (architecture, init), request in {(p.request.architecture, p.init): p.request for p in plans}.items():
        if init:
            taken = start_from(init, Detector(architecture, len(request.classes)), request.classes)
            log.info("%s: starting from %s; %s", request.model, request.recipe.init, taken.describe())


def plan_training(
    workspace: Workspace,
    data: SplitData,
    name: str,
    architecture: Architecture,
    config: TrainConfig,
    ranges: LightingRanges,
    *,
    seed: int,
    gpus: int,
) -> Plan:
    """Refuses settings that cannot train here. `seed` is that of the weights and batches; `data` is already split."""
    if config.deterministic:
        check_determinism(architecture, on_gpu=gpus > 0)
    demo, initial = data.train.name == "demo", fetch_initial_weights(workspace, config.init)
    recipe = resolve_recipe(config, architecture, ranges, seed=seed, demo=demo, gpus=gpus)
    resolve_workers(config.workers, recipe.batch_size, gpus)
    follows_hardware = config.recipe == "fast" and config.batch_size == "auto" and not demo
    recipe = replace(recipe, init=initial.description)
    request = Request(name, architecture, recipe, data.train.classes, data_hash(data.train, data.val), follows_hardware)
    return Plan(request, config, data, initial.path)
