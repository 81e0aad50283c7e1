"""`lowlight ui`: MLflow's own server over the embedded store, on loopback."""

import logging
import os
import sys
from typing import NoReturn

from components.errors import UserError
from pipeline.embedded_store import embedded_store, require_store, sqlite_uri
from pipeline.workspace import Workspace

_SETTINGS = {
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # several more processes, and only for language models
    "PYTHONWARNINGS": "ignore",  # of MLflow's own code, which its user cannot mend
}
log = logging.getLogger(__name__)


def serve(workspace: Workspace, port: int) -> NoReturn:
    require_store(workspace)
    if (store := embedded_store(workspace)) is None:
        raise UserError("MLFLOW_TRACKING_URI names another store. Open that server in a browser, or unset it.")
    store.follow_move()
    # MLflow's front page opens on its tools for language models, which show no runs.
    page = f"http://127.0.0.1:{port}/#/experiments/{store.latest_experiment()}/runs?workflowType=machine_learning"
    log.info("MLflow is starting. Open %s", page)
    options = ["--backend-store-uri", sqlite_uri(store.file), "--host", "127.0.0.1", "--port", str(port)]
    command = [sys.executable, "-m", "mlflow", "server", *options, "--workers=1", "--uvicorn-opts=--no-access-log"]
    os.execve(sys.executable, command, _SETTINGS | dict(os.environ))
