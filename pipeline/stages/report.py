"""The report stage: one page that compares the models, and the tables behind `dvc plots`."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

from components.data.dataset import Dataset
from components.data.sources import DEMO_ORIGIN
from components.errors import UserError
from components.evaluation.stored import detections_path, read_detections, read_results
from components.files import replacing, replacing_folder
from components.report.contents import Contents, Model, matches_behind, read_history
from components.report.page import render
from components.report.plot_files import write_plot_files
from components.serving.model_files import exported_beside
from pipeline.data_hash import data_hash
from pipeline.registry.subsets import open_subsets
from pipeline.tracking import connect
from pipeline.workspace import Workspace, made_by

if TYPE_CHECKING:
    from pipeline.params import Params

log = logging.getLogger(__name__)


@contextmanager
def _reading(path: Path, stage: str) -> Iterator[Path]:
    try:
        yield made_by(path, stage)
    except (ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
        raise UserError(f"{path} is damaged ({error!r}). Run `lowlight {stage}` to write it again.") from error


def _field(path: Path, stage: str, key: str) -> Any:
    with _reading(path, stage):
        return json.loads(path.read_bytes())[key]


def _read_model(workspace: Workspace, name: str, trained_on: str, test: Dataset) -> Model:
    """Refuses results that are out of date, which the page would show beside the wrong pictures or settings."""
    files, train, evaluate = workspace.model(name), f"train {name}", f"evaluate {name}"
    run = {key: _field(files.run, train, key) for key in ("run_id", "data_hash", "best_epoch", "settings")}
    if run["data_hash"] != trained_on:
        raise UserError(f"{name} was trained on other data or another split. Run `dvc repro`, or `lowlight {train}`.")
    with _reading(files.history, train):
        history = read_history(files.history)
    with _reading(files.evaluation, evaluate):
        results, detections = read_results(files.evaluation), read_detections(detections_path(files.evaluation, "test"))
    if exported_beside(made_by(files.weights, train), threads=1) is None:
        raise UserError(f"The evaluation of {name} is not of its present weights. Run `lowlight {evaluate}`.")
    if (matches := matches_behind(results, test, detections)) is None:
        raise UserError(f"{name} was evaluated on another test split. Run `dvc repro`, or `lowlight {evaluate}`.")
    return Model(name, files.weights, run, history, results, matches)


def _log_page(workspace: Workspace, models: list[Model], page: Path) -> None:
    from mlflow.exceptions import MlflowException

    client = connect(workspace)
    for model in models:
        run_id = model.run["run_id"]
        try:
            if client.get_run(run_id).info.lifecycle_stage == "deleted":
                log.warning("MLflow's run of %s was deleted, so the report is not logged to it.", model.name)
            else:
                client.log_artifact(run_id, str(page))
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise UserError(f"The report is in {page}, but MLflow did not take it: {error}") from error
            log.warning("This MLflow store lacks the run of %s, so the report is not logged to it.", model.name)


def run(workspace: Workspace, params: "Params", names: tuple[str, ...]) -> None:
    train, val, test = open_subsets(workspace, "train", "val", "test")
    models = [_read_model(workspace, name, data_hash(train, val), test) for name in names]
    contents = Contents(
        models,
        test,
        train_images=len(train.samples),
        generated=_field(workspace.data / "report" / "report.json", "download", "source") == DEMO_ORIGIN,
        leaked_images=_field(workspace.data / "split-report.json", "split", "leaked_images"),
        metric=params.registry.metric,
        resamples=params.evaluate.resamples,
        seed=params.seed,
    )
    page = workspace.outputs / "report.html"
    # No model's name starts with "_", so this is no model's folder.
    with replacing(page) as scratch, replacing_folder(workspace.outputs / "_plots") as folder:
        scratch.write_text(render(contents), encoding="utf-8", newline="")
        write_plot_files(folder, models, [workspace.model(name).evaluation for name in names])
    print(f"The report is {page.as_uri()}")
    _log_page(workspace, models, page)
