"""Process-wide settings, which must be made before PyTorch, Ray, MLflow or DVC is imported."""

import json
import logging
import os
import re
import signal

_NO_TRAFFIC = {
    "DVC_NO_ANALYTICS": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "ORT_DISABLE_TELEMETRY": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled:",
}
# By default PyTorch's threads spin for milliseconds at each operation's end. When another program holds a core, they
# spin in the way of the thread that they wait for, and a step takes fifty times as long.
BRIEF_SPINNING = {"GOMP_SPINCOUNT": "3000"}


def keep_local() -> None:
    """Turn off every library's telemetry, and mend their defaults, unless the user has chosen otherwise."""
    for name, value in (_NO_TRAFFIC | BRIEF_SPINNING).items():
        os.environ.setdefault(name, value)
    # MLflow's own 7 are four silent minutes. Training outlasts an outage by itself.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "3")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")  # it is drawn into logs too
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")  # the address may hold a password


def job_name() -> str | None:
    """If Ray's job server runs this command."""
    config = os.environ.get("RAY_JOB_CONFIG_JSON_ENV_VAR")
    return json.loads(config)["metadata"]["job_submission_id"] if config else None


def stop_like_ctrl_c() -> None:
    """On SIGTERM, as from `ray job stop`. Ray's own handler prints a stack dump."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def without_logins(text: str) -> str:
    """Libraries quote addresses in their errors, with any password that is written in them."""
    return re.sub(r"(?<=://)[^/\s]+@", "", text)


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return without_logins(super().format(record))


def log_to_terminal() -> None:
    """Show our own messages plainly on standard error, and leave other libraries' logging alone."""
    for package in ("pipeline", "components"):
        logger = logging.getLogger(package)
        logger.handlers = [logging.StreamHandler()]
        logger.handlers[0].setFormatter(_Plain())
        logger.setLevel(logging.INFO)
        logger.propagate = False
