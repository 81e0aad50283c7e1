"""Process-wide settings, which must be made before Ray, MLflow or DVC is imported."""

import logging
import os

_NO_TRAFFIC = {
    "DVC_NO_ANALYTICS": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "ORT_DISABLE_TELEMETRY": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled:",
}


def keep_local() -> None:
    """Turn off every library's telemetry, unless the user has chosen otherwise."""
    for name, value in _NO_TRAFFIC.items():
        os.environ.setdefault(name, value)


def log_to_terminal() -> None:
    """Show our own messages plainly on standard error, and leave other libraries' logging alone."""
    for package in ("pipeline", "components"):
        logger = logging.getLogger(package)
        logger.handlers = [logging.StreamHandler()]
        logger.setLevel(logging.INFO)
        logger.propagate = False
