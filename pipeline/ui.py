"""`lowlight ui`: MLflow's own server over the embedded store, on loopback."""

import logging
import os
import sys
from typing import NoReturn

from components.errors import UserError
from pipeline.embedded_store import embedded_store, require_store, sqlite_uri
from pipeline.workspace import Workspace

log = logging.getLogger(__name__)


def serve(workspace: Workspace, port: int) -> NoReturn:
    require_store(workspace)
    if (store := embedded_store(workspace)) is None:
        raise UserError("MLFLOW_TRACKING_URI names another store. Open that server in a browser, or unset it.")
    store.follow_move()
    log.info("Starting MLflow at http://127.0.0.1:%d. Ctrl-C stops it.", port)
    options = ["--backend-store-uri", sqlite_uri(store.file), "--host", "127.0.0.1", "--port", str(port)]
    command = [sys.executable, "-m", "mlflow", "server", *options, "--workers=1", "--uvicorn-opts=--no-access-log"]
    # Its job runner is several more processes, and only for language models.
    os.execve(sys.executable, command, os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"})
