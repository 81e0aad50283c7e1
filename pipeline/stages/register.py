"""The register stage: each evaluated model becomes a version, and the best on validation gets an alias."""

from typing import TYPE_CHECKING

from components.data.dataset import Dataset
from components.errors import UserError
from components.evaluation.metric_names import METRIC_NAMES
from components.evaluation.stored import read_results
from components.files import write_json
from components.serving.model_files import exported_beside
from pipeline import tracking
from pipeline.registry.decisions import settle
from pipeline.registry.figures import FIGURES
from pipeline.registry.package import Package
from pipeline.registry.publish import Entry, nominate, publish
from pipeline.registry.seen_images import hashes_of
from pipeline.registry.store import DATA_TAG, MODEL_TAG, Registry, mlflow_errors, sole_writer
from pipeline.stage_files import read_run, reading
from pipeline.subsets import open_subsets
from pipeline.workspace import Workspace, made_by

if TYPE_CHECKING:
    from pipeline.params import Params


def _entry(workspace: Workspace, name: str, train: Dataset, val: Dataset, trained_on: dict[str, str]) -> Entry:
    files = workspace.model(name)
    weights, run = made_by(files.weights, f"train {name}"), read_run(workspace, name, train, val, "run_id", "settings")
    onnx = made_by(files.onnx, f"evaluate {name}")
    if (detector := exported_beside(weights, threads=1)) is None:
        raise UserError(f"{onnx} was not made from the present weights. Run `lowlight evaluate {name}`.")

    with reading(files.evaluation, f"evaluate {name}"):
        results = read_results(files.evaluation)
        figures = {f"{part}/{key}": str(results[part][key]) for part, key in (name.split("/") for name in FIGURES)}
    description = (
        f"{name}, {run['settings']['recipe']} recipe, {run['settings']['epochs']} epochs at {detector.image_size} px, "
        f"{len(train.samples):,} training images, {len(detector.classes)} classes"
    )
    package = Package(onnx.read_bytes(), detector.confidence, trained_on)
    return Entry(name, run["run_id"], package, description, {MODEL_TAG: name, DATA_TAG: run["data_hash"], **figures})


def run(workspace: Workspace, params: "Params", name: str | None) -> None:
    train, val = open_subsets(workspace, "train", "val")
    trained_on = hashes_of(workspace, train)
    entries = [_entry(workspace, model, train, val, trained_on) for model in params.model_names(name)]
    metric = params.registry.metric
    scores = {entry.model: float(entry.tags[f"val/{metric}"]) for entry in entries}
    best = max(sorted(scores), key=scores.__getitem__)  # sorted, so that the order of `models` breaks no tie

    registry = Registry(tracking.connect(workspace), params.registry.name_for(train.name))
    versions = {}
    with mlflow_errors(), sole_writer(workspace):
        settle(registry)
        experiment = tracking.experiment_id(registry.client, workspace, train.name)
        for entry in entries:
            versions[entry.model], new = publish(registry, entry, experiment)
            print(
                f"{entry.model} is {'now' if new else 'already'} {registry.address(versions[entry.model])}, "
                f"with a validation {METRIC_NAMES[metric]} of {scores[entry.model]:.1%}"
            )
        standing = nominate(registry, versions[best])
    print(f"{best} is the best on validation. {standing}" if len(entries) > 1 else standing)
    write_json(workspace.registered, {"format_version": 1, "name": registry.name, "versions": versions})
