"""The report stage: one page that compares the models, and the tables behind `dvc plots`."""

from typing import TYPE_CHECKING

from components.data.dataset import Dataset
from components.data.sources import DEMO_ORIGIN
from components.errors import UserError
from components.evaluation.stored import detections_path, read_detections, read_results
from components.files import replacing, replacing_folder
from components.report.contents import Contents, Model, matches_behind, read_history
from components.report.page import render
from components.report.plot_files import write_plot_files
from components.serving.model_files import exported_beside
from pipeline.evaluation_log import log_report
from pipeline.stage_files import read_field, read_run, reading
from pipeline.subsets import open_subsets
from pipeline.workspace import Workspace, made_by

if TYPE_CHECKING:
    from pipeline.params import Params


def _read_model(workspace: Workspace, name: str, train: Dataset, val: Dataset, test: Dataset) -> Model:
    """Refuses results that are out of date, which the page would show beside the wrong pictures or settings."""
    files, training, evaluate = workspace.model(name), f"train {name}", f"evaluate {name}"
    run = read_run(workspace, name, train, val, "run_id", "best_epoch", "settings")
    with reading(files.history, training):
        history = read_history(files.history)
    with reading(files.evaluation, evaluate):
        results, detections = read_results(files.evaluation), read_detections(detections_path(files.evaluation, "test"))
    if exported_beside(made_by(files.weights, training), threads=1) is None:
        raise UserError(f"The evaluation of {name} is not of its present weights. Run `lowlight {evaluate}`.")
    if (matches := matches_behind(results, test, detections)) is None:
        raise UserError(f"{name} was evaluated on another test split. Run `dvc repro`, or `lowlight {evaluate}`.")
    return Model(name, files.weights, run, history, results, matches)


def run(workspace: Workspace, params: "Params", names: tuple[str, ...]) -> None:
    train, val, test = open_subsets(workspace, "train", "val", "test")
    models = [_read_model(workspace, name, train, val, test) for name in names]
    contents = Contents(
        models,
        test,
        train_images=len(train.samples),
        generated=read_field(workspace.data / "report" / "report.json", "download", "source") == DEMO_ORIGIN,
        leaked_images=read_field(workspace.data / "split-report.json", "split", "leaked_images"),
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
    for model in models:
        log_report(workspace, model.run["run_id"], page)
