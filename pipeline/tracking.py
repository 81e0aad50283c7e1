"""The connection to MLflow: the workspace's own SQLite store, or the server that MLFLOW_TRACKING_URI names."""

import logging
import os
import re
import time
from collections.abc import Callable
from typing import TYPE_CHECKING
from urllib.parse import quote

from components.errors import UserError
from pipeline.workspace import Workspace

if TYPE_CHECKING:
    from mlflow import MlflowClient

_SECONDS_BETWEEN_ATTEMPTS = 3
log = logging.getLogger(__name__)


def _embedded_uri(workspace: Workspace) -> str:
    return f"sqlite:///{quote(str(workspace.root / 'mlflow.db'))}"


def connect(workspace: Workspace) -> "MlflowClient":
    """A client. MLflow's own functions, such as `log_model`, then use the same store."""
    import mlflow
    from filelock import FileLock
    from mlflow.exceptions import MlflowException

    for library in ("mlflow", "alembic"):
        logging.getLogger(library).setLevel(logging.WARNING)
    uri = os.environ.get("MLFLOW_TRACKING_URI") or _embedded_uri(workspace)
    mlflow.set_tracking_uri(uri)
    try:
        if uri != _embedded_uri(workspace):
            return mlflow.MlflowClient(uri)
        workspace.state.mkdir(exist_ok=True)
        with FileLock(workspace.state / "mlflow.lock"):
            if not (workspace.root / "mlflow.db").exists():
                _create_store(workspace)
        return mlflow.MlflowClient(uri)
    except MlflowException as error:
        raise UserError(f"MLflow's store cannot be opened: {error.message}") from error


def _create_store(workspace: Workspace) -> None:
    """Built aside and moved into place, because MLflow cannot open a store whose migrations were cut short."""
    from mlflow import MlflowClient

    from components.files import replacing

    with replacing(workspace.root / "mlflow.db") as scratch:
        MlflowClient(f"sqlite:///{quote(str(scratch))}").search_experiments()


def experiment_id(client: "MlflowClient", workspace: Workspace, name: str) -> str:
    experiment = client.get_experiment_by_name(name)
    if experiment is None:
        embedded = client.tracking_uri == _embedded_uri(workspace)
        # Without the tag, MLflow's UI takes the experiment for one with language models and hides its runs.
        kind = {"mlflow.experimentKind": "custom_model_development"}
        return client.create_experiment(name, (workspace.root / "mlruns").as_uri() if embedded else None, kind)
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)  # MLflow keeps the name of a deleted one taken
    return experiment.experiment_id


def when_reachable(record: Callable[[], None], wait_seconds: float, safe: str) -> None:
    """Repeats `record` while the server is down. `safe` tells the user what is not lost."""
    from mlflow.exceptions import MlflowException
    from requests import RequestException

    deadline, told = time.monotonic() + wait_seconds, False
    while True:
        try:
            record()
            return
        except (MlflowException, RequestException) as error:
            refused = isinstance(error, MlflowException) and error.get_http_status_code() < 500
            if refused or time.monotonic() >= deadline:
                raise UserError(
                    f"{safe}, but MLflow did not take it. Mend that, and run this again: {error}"
                ) from error
        if not told:
            told = True
            log.warning("%s. Waiting up to %g minutes for MLflow.", safe, wait_seconds / 60)
        time.sleep(_SECONDS_BETWEEN_ATTEMPTS)


def metric_name(text: str) -> str:
    """`text` as one part of a metric's name. What MLflow refuses is spelt as its code, so that names stay distinct."""
    return re.sub(r"[^\w\- ]", lambda refused: f"_{ord(refused[0]):x}_", text)
