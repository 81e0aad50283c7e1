"""From a study's rows to this workspace's data and trainings."""

import hashlib
import logging
from dataclasses import replace
from typing import NamedTuple

from components.data.shards import open_shards, open_signatures
from components.data.split import split_dataset
from components.data.split_config import parse_ratio
from components.data.split_file import write_split
from components.errors import UserError
from components.studies.study import DARK_FACE, Row, Study
from components.training.config import TrainConfig
from pipeline.params import Params
from pipeline.training.plans import SplitData, check_inits, open_data, plan_training
from pipeline.tuning.trial import Trial
from pipeline.workspace import Workspace

log = logging.getLogger(__name__)


class Cell(NamedTuple):
    """One seed of one row. Rows that ask for the same training share a trial."""

    row: Row
    trial: Trial


def study_data(workspace: Workspace, params: Params, study: Study) -> SplitData:
    """The workspace's split, except for a comparison that its split defines. That one is made beside it."""
    data = open_data(workspace, params.data.split)
    if study.dataset == DARK_FACE and len(data.train.classes) != DARK_FACE.classes:
        raise UserError(
            f"{study.name} is a study of faces, and {data.train.name} has {len(data.train.classes)} classes. "
            "Set data.source to darkface and run `dvc repro augment` first."
        )
    if study.kind == "comparison" and study.split and parse_ratio(study.split) != parse_ratio(params.data.split):
        log.info("%s: splitting %s for this study; data/split.json stays as it is", study.name, study.split)
        dataset, signatures = open_shards(workspace.shards), open_signatures(workspace.shards)
        names = split_dataset(dataset, study.split, params.split, params.seed, signatures).names
        path = workspace.state / "splits" / f"{hashlib.sha256(repr(names).encode()).hexdigest()[:12]}.json"
        write_split(path, names)
        data = open_data(workspace, study.split, path)
    if all(sample.crowd.all() for sample in data.test.samples):
        raise UserError("The test split has no labelled objects. Add labelled images, or change data.split.")
    return data


def _config(study: Study, row: Row, config: TrainConfig, demo: bool) -> TrainConfig:
    """Under `paper`, `auto` means this table's paper: GOI-YOLO's trained its YOLOv8n for 400 epochs too."""
    if config.recipe == "paper" and not demo:
        config = replace(
            config,
            epochs=study.paper.epochs if config.epochs == "auto" else config.epochs,
            batch_size=study.paper.batch_size if config.batch_size == "auto" else config.batch_size,
        )
    return replace(config, batch_size=row.batch_size or config.batch_size)


def plan_study(workspace: Workspace, params: Params, study: Study, data: SplitData, gpus_of_a_trial: int) -> list[Cell]:
    """Seed by seed, so that an early stop leaves every row with a run. The seeds change only training."""
    trials: dict[str, Trial] = {}
    cells = []
    for seed in range(params.seed, params.seed + params.study.seeds):
        for row in study.own_rows:
            assert row.architecture
            config = _config(study, row, params.train, data.train.name == "demo")
            shares_its_run = "kept" in study.columns
            name = study.paper.name if shares_its_run else row.label
            settings = name, row.architecture, config, params.augment.train
            plan = plan_training(workspace, data, *settings, seed=seed, gpus=gpus_of_a_trial)
            cells.append(Cell(row, trials.setdefault(plan.request.identity, Trial(f"{name}, seed {seed}", plan))))
    check_inits([trial.plan for trial in trials.values()])
    return cells
