"""Where a workspace keeps each file. `dvc.yaml` names the same paths."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from components.errors import UserError


@dataclass(frozen=True)
class ModelFiles:
    weights: Path  # train
    history: Path  # train: one CSV row an epoch
    curves: Path  # train: the history as a picture
    run: Path  # train: the MLflow run, its identity and its resolved settings
    metrics: Path  # evaluate
    evaluation: Path  # evaluate: a folder of detections, curves and plots
    onnx: Path  # evaluate


class DataFolders(NamedTuple):
    shards: Path
    decoded: Path


@dataclass(frozen=True)
class Workspace:
    root: Path
    shared_storage: str | None = None  # in place of `state`, for checkpoints and searches
    fetch_data: Callable[[], DataFolders] | None = None  # in a job: brings the data to the node that calls it

    def __post_init__(self) -> None:
        # Ray workers run in another folder.
        object.__setattr__(self, "root", self.root.resolve())

    @property
    def params(self) -> Path:
        return self.root / "params.yaml"

    @property
    def state(self) -> Path:
        """Downloads, caches and checkpoints: what must outlive a stage's outs, and is not versioned."""
        return self.root / ".lowlight"

    @property
    def runs(self) -> str:
        return f"{self.shared_storage or self.state}/runs"

    @property
    def searches(self) -> str:
        return f"{self.shared_storage or self.state}/searches"

    @property
    def decoded(self) -> Path:
        return self.state / "decoded"

    @property
    def registered(self) -> Path:
        return self.state / "registered.json"

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def shards(self) -> Path:
        return self.data / "shards"

    @property
    def split(self) -> Path:
        return self.data / "split.json"

    @property
    def lighting_ranges(self) -> Path:
        return self.data / "augment" / "train.json"

    @property
    def lighting_conditions(self) -> Path:
        return self.data / "augment" / "evaluate.json"

    @property
    def outputs(self) -> Path:
        return self.root / "outputs"

    def model(self, name: str) -> ModelFiles:
        folder = self.outputs / name
        return ModelFiles(
            weights=folder / "model.safetensors",
            history=folder / "history.csv",
            curves=folder / "history.png",
            run=folder / "run.json",
            metrics=folder / "metrics.json",
            evaluation=folder / "evaluation",
            onnx=folder / "model.onnx",
        )


def made_by(path: Path, stage: str) -> Path:
    """`path`, or an error that says which stage makes it."""
    if not path.exists():
        raise UserError(f"{path} is missing. Run `dvc repro`, or `lowlight {stage}` first.")
    return path
