"""The evaluate stage: one model's scores, plots and ONNX file."""

from typing import TYPE_CHECKING, Any

import numpy as np

from components.data.dataset import SUBSETS, Dataset
from components.evaluation.examples import write_examples
from components.evaluation.measure import Measured, measure
from components.evaluation.plots import write_plots
from components.evaluation.stored import RESULTS, detections_path, write_detections
from components.evaluation.tables import SCORED_SUBSETS, headline, write_tables
from components.files import replacing, replacing_folder, write_json
from components.hardware import keep_freed_memory
from components.lighting import read_conditions
from pipeline.evaluation_log import log_evaluation
from pipeline.stage_files import read_run
from pipeline.subsets import open_subsets
from pipeline.workspace import ModelFiles, Workspace, made_by

if TYPE_CHECKING:
    from pipeline.params import Params


def _write(files: ModelFiles, measured: Measured, test: Dataset) -> None:
    results, found = measured.results, measured.detections["test"]
    # Nothing is replaced until everything has been written.
    with (
        replacing(files.metrics) as metrics,
        replacing(files.onnx) as onnx,
        replacing_folder(files.evaluation) as folder,
    ):
        write_json(metrics, headline(results))
        onnx.write_bytes(measured.onnx)
        write_json(folder / RESULTS, results, indent=None)
        for subset, detections in measured.detections.items():
            write_detections(detections_path(folder, subset), detections)
        write_tables(folder, results)
        write_plots(folder, results)
        write_examples(folder / "examples.png", test, found[found.score > np.float32(results["confidence"])])


def _describe(results: dict[str, Any]) -> str:
    lines = [
        f"{results['model']} on {results['dataset']} at {results['image_size']} px, in percent with 95% intervals",
        f"{'':6}{'images':>7}{'objects':>9}   {'mAP50':24}{'mAP50-95':24}precision  recall",
    ]
    for subset in SCORED_SUBSETS:
        part = results[subset]
        maps = "".join(
            f"{100 * part[key]:.1f} ({100 * low:.1f} to {100 * high:.1f})".ljust(24)
            for key, (low, high) in part["intervals"].items()
        )
        rates = f"{100 * part['precision']:9.1f}{100 * part['recall']:8.1f}"
        lines.append(f"{subset:6}{part['images']:7,}{part['objects']:9,}   {maps}{rates}")
    cost = results["cost"]
    enhancer = f" and {cost['enhancer_gflops']:.2f} for the enhancer" if cost["enhancer_parameters"] else ""
    lines.append(
        f"confidence {results['confidence']:g}, {cost['parameters']:,} parameters, "
        f"{cost['gflops']:.2f} GFLOPs{enhancer}\n"
        f"{cost['size_mb']:.1f} MB, {cost['latency_ms']:.1f} ms an image ({cost['fps']:.0f} FPS; {cost['runtime']})"
    )
    return "\n".join(lines)


def run(workspace: Workspace, params: "Params", name: str) -> None:
    files = workspace.model(name)
    weights = made_by(files.weights, f"train {name}")
    train, val, test = open_subsets(workspace, *SUBSETS)
    # Weights that were brought from elsewhere have no run.
    run_id = read_run(workspace, name, train, val, "run_id")["run_id"] if files.run.exists() else None
    conditions = read_conditions(made_by(workspace.lighting_conditions, "augment"))
    keep_freed_memory()
    measured = measure(weights, val, test, conditions, params.evaluate, params.seed, workspace.decoded)
    _write(files, measured, test)
    print(_describe(measured.results))
    print(f"Tables and plots are in {files.evaluation.relative_to(workspace.root)}")
    if run_id:
        log_evaluation(workspace, run_id, measured.results, files.evaluation)
