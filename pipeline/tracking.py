"""The connection to MLflow: the workspace's own SQLite store, or the server that MLFLOW_TRACKING_URI names."""

import logging
import math
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from components.errors import UserError
from components.files import replacing
from pipeline.embedded_store import embedded_store, sqlite_uri
from pipeline.training.outages import wait_out
from pipeline.workspace import Workspace

if TYPE_CHECKING:
    from mlflow import MlflowClient


def connect(workspace: Workspace) -> "MlflowClient":
    """A client. MLflow's own functions, such as `log_model`, then use the same store."""
    import mlflow
    from filelock import FileLock
    from mlflow.exceptions import MlflowException

    for library in ("mlflow", "alembic"):
        logging.getLogger(library).setLevel(logging.WARNING)
    store = embedded_store(workspace)
    uri = sqlite_uri(store.file) if store else os.environ["MLFLOW_TRACKING_URI"]
    mlflow.set_tracking_uri(uri)
    try:
        if store:
            workspace.state.mkdir(exist_ok=True)
            with FileLock(workspace.state / "mlflow.lock"):
                store.follow_move()
                if not store.file.exists():
                    _create_store(store.file)
        return mlflow.MlflowClient(uri)
    except MlflowException as error:
        raise UserError(f"MLflow's store cannot be opened: {error.message}") from error


def _create_store(file: Path) -> None:
    """Built aside and moved into place, because MLflow cannot open a store whose migrations were cut short."""
    from mlflow import MlflowClient

    with replacing(file) as scratch:
        MlflowClient(sqlite_uri(scratch)).search_experiments()


def experiment_id(client: "MlflowClient", workspace: Workspace, name: str) -> str:
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        store = embedded_store(workspace)
        # Without the tag, MLflow's UI takes the experiment for one with language models and hides its runs.
        kind = {"mlflow.experimentKind": "custom_model_development"}
        return client.create_experiment(name, store.artifacts if store else None, kind)
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)  # MLflow keeps the name of a deleted one taken
    return experiment.experiment_id


def lead_with(client: "MlflowClient", run_id: str, metric: str) -> None:
    """MLflow's comparison page plots the metric that a run logged first. So `metric` starts as "not a number"."""
    if not client.get_run(run_id).data.metrics:
        client.log_metric(run_id, metric, math.nan, step=0)


def _http_status(error: Exception) -> int:
    """Of a call to MLflow that failed, with no reply as 503. For any other error, 0."""
    # Not sooner, since the call may wait for a thread that is importing MLflow: two at once break it.
    from mlflow.exceptions import MlflowException
    from requests import RequestException

    if isinstance(error, MlflowException):
        return error.get_http_status_code()
    return 503 if isinstance(error, RequestException) else 0


def when_reachable(record: Callable[[], None], wait_seconds: float, safe: str) -> None:
    """Repeats `record` while the server is down. `safe` tells the user what is not lost."""
    notice = f"{safe}. Waiting up to {wait_seconds / 60:g} minutes for MLflow."
    try:
        wait_out(record, lambda error: _http_status(error) >= 500, wait_seconds, notice)
    except Exception as error:
        if _http_status(error):
            raise UserError(f"{safe}, but MLflow did not take it. Mend that, and run this again: {error}") from error
        raise


def metric_name(text: str) -> str:
    """`text` as one part of a metric's name. What MLflow refuses is spelt as its code, so that names stay distinct."""
    return re.sub(r"[^\w\- ]", lambda refused: f"_{ord(refused[0]):x}_", text)
