"""Adds an evaluation, and the report, to the MLflow run that trained the model."""

import logging
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from components.errors import UserError
from components.evaluation.slices import largest
from components.evaluation.tables import SCORED_SUBSETS, headline, slice_groups
from pipeline.tracking import connect, metric_name
from pipeline.workspace import Workspace

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Run

log = logging.getLogger(__name__)

_MOST_SLICES = 100
_LONGEST_PART = 110  # MLflow takes names of up to 250 characters


def _part(text: str) -> str:
    return metric_name(text)[:_LONGEST_PART] or "_"


def named_metrics(results: dict[str, Any]) -> dict[str, float]:
    summary = headline(results)
    metrics = {f"{part}/{key}": value for part in (*SCORED_SUBSETS, "cost") for key, value in summary[part].items()}
    # MLflow's tables and charts are in alphabetical order, which should start with accuracy and then cost.
    metrics |= {f"accuracy/{subset}_map50_95": summary[subset]["map50_95"] for subset in SCORED_SUBSETS}
    metrics["val/confidence"] = results["confidence"]
    for by, group in slice_groups(results["test"]):
        metrics |= {f"test_{_part(by)}/{_part(part['name'])}": part["map50"] for part in largest(group, _MOST_SLICES)}
    for kind, points in results["conditions"].items():
        metrics |= {f"test_{kind}/{point['value']:g}": point["map50"] for point in points}
    return metrics


def _add_to_run(workspace: Workspace, run_id: str, kept_in: Path, add: Callable[["MlflowClient", "Run"], None]) -> None:
    """Outputs that came by `dvc pull` may name a run of another store, which is no failure."""
    from mlflow.exceptions import MlflowException

    client = connect(workspace)
    try:
        run = client.get_run(run_id)
        if run.info.lifecycle_stage == "deleted":
            log.warning("MLflow's run %s was deleted, so the results are only in %s.", run_id, kept_in)
        else:
            add(client, run)
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise UserError(f"The results are in {kept_in}, but MLflow did not take them: {error}") from error
        log.warning("This MLflow store has no run %s, so the results are only in %s.", run_id, kept_in)


def log_evaluation(workspace: Workspace, run_id: str, results: dict[str, Any], folder: Path) -> None:
    """Doing it again adds a point only for a figure that has changed, and at the next step."""
    from mlflow.entities import Metric

    def add(client: "MlflowClient", run: "Run") -> None:
        logged = {key: value for key, value in run.data.metrics.items() if not math.isnan(value)}
        now = int(time.time() * 1000)
        points = [
            Metric(key, value, now, len(client.get_metric_history(run_id, key)) if key in logged else 0)
            for key, value in named_metrics(results).items()
            if logged.get(key) != value
        ]
        client.log_batch(run_id, points)
        for path in sorted(folder.iterdir()):
            if path.suffix != ".npz":
                client.log_artifact(run_id, str(path), "evaluation")

    _add_to_run(workspace, run_id, folder.parent, add)


def log_report(workspace: Workspace, run_id: str, page: Path) -> None:
    _add_to_run(workspace, run_id, page, lambda client, _: client.log_artifact(run_id, str(page)))
