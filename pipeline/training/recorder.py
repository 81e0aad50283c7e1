"""Keeps a run's MLflow record in step with its checkpoints."""

import threading
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from components.training.progress import EpochRecord
from pipeline import tracking
from pipeline.git import git_state
from pipeline.params import flattened
from pipeline.training.plans import SplitData
from pipeline.training.runs import Run
from pipeline.workspace import Workspace

if TYPE_CHECKING:
    from mlflow import MlflowClient

_KEY_TAG = "lowlight.run_key"
# Every epoch has this one, so its points tell which epochs MLflow holds.
_MARKER = "epoch/seconds"
_OPENING = threading.Lock()  # models that start together would each create the experiment


def _git_tags(root: Path) -> dict[str, str]:
    commit, _, dirty = git_state(root).partition("-")
    return {"mlflow.source.git.commit": commit, "mlflow.source.git.dirty": str(bool(dirty)).lower()} if commit else {}


def _find(client: "MlflowClient", experiment: str, key: str, condition: str = "") -> list[str]:
    return [run.info.run_id for run in client.search_runs([experiment], f"tags.`{_KEY_TAG}` = '{key}' {condition}")]


class Record:
    """The MLflow run that `key` finds, made if there is none."""

    def __init__(
        self, workspace: Workspace, dataset: str, key: str, name: str, tags: dict[str, str], values: dict[str, Any]
    ) -> None:
        with _OPENING:
            from mlflow.entities import Param

            self.client: MlflowClient = tracking.connect(workspace)
            self.experiment = tracking.experiment_id(self.client, workspace, dataset)
        if found := _find(self.client, self.experiment, key):
            self.run_id = found[0]
        else:
            tags = {_KEY_TAG: key, **tags, **_git_tags(workspace.root)}
            self.run_id = self.client.create_run(self.experiment, tags=tags, run_name=name).info.run_id
        stored = self.client.get_run(self.run_id)
        self.was_finished = stored.info.status == "FINISHED"
        params = [Param(key, str(value)) for key, value in flattened(values).items() if key not in stored.data.params]
        self.client.log_batch(self.run_id, params=params)
        if not self.was_finished:
            self.client.update_run(self.run_id, status="RUNNING")

    def finish(self, files: tuple[Path, ...]) -> None:
        if not self.was_finished:
            for file in files:
                self.client.log_artifact(self.run_id, str(file))
            self.client.set_terminated(self.run_id)
            self.was_finished = True

    def end_early(self, status: str) -> None:
        # The error that ended the run is the one to show, even if it also keeps MLflow from being told.
        with suppress(Exception):
            if not self.was_finished:
                self.client.set_terminated(self.run_id, status)


class Child(NamedTuple):
    """A trial's place under its search or study."""

    parent: Record
    name: str
    command: str


class Recorder(Record):
    """Only epochs that a checkpoint holds are logged, each once, so a resumed run has one point an epoch."""

    def __init__(
        self, workspace: Workspace, run: Run, data: SplitData, workers: int, child: Child | None = None
    ) -> None:
        request, recipe, dataset = run.request, run.recipe, data.train.name
        key, name = (
            run.key,
            f"{request.model} {recipe.name} {recipe.image_size}px {recipe.epochs}ep {request.identity[:6]}",
        )
        tags = {"lowlight.identity": request.identity, "lowlight.data_hash": request.data_hash}
        tags["mlflow.source.name"] = child.command if child else "lowlight train"
        if child:
            # One training can serve several searches, and is a child of each.
            key, name = f"{child.parent.run_id}-{key}", child.name
            tags["mlflow.parentRunId"] = child.parent.run_id
        values = {"model": request.model, "dataset": dataset, **run.settings, **asdict(request.architecture)}
        values |= {"workers": workers, "data.split": data.ratio, "train_images": len(data.train.samples)}
        super().__init__(workspace, dataset, key, name, tags, values)
        if not child:  # a trial is never evaluated
            tracking.lead_with(self.client, self.run_id, "accuracy/val_map50_95")
        from mlflow.entities import Dataset, DatasetInput, InputTag

        source = Dataset(dataset, request.data_hash[:32], "local", '{"uri": "data/shards"}')
        self.client.log_inputs(self.run_id, [DatasetInput(source, [InputTag("mlflow.data.context", "training")])])
        for replaced in run.passed_over:
            for run_id in _find(self.client, self.experiment, replaced, "AND attributes.status = 'RUNNING'"):
                self.client.set_terminated(run_id, "KILLED")

    def log_epochs(self, history: list[EpochRecord]) -> None:
        from mlflow.entities import Metric

        logged = {point.step for point in self.client.get_metric_history(self.run_id, _MARKER)}
        for record in history:
            if record.epoch not in logged:
                now, values = int(time.time() * 1000), asdict(record)
                metrics = [
                    Metric(f"{'train' if name.startswith('loss') else 'epoch'}/{name}", value, now, record.epoch)
                    for name, value in values.items()
                    if name != "epoch" and value is not None
                ]
                self.client.log_batch(self.run_id, metrics)

    def log_system(self, values: dict[str, float], step: int) -> None:
        from mlflow.entities import Metric

        now = int(time.time() * 1000)
        self.client.log_batch(self.run_id, [Metric(f"system/{key}", value, now, step) for key, value in values.items()])
