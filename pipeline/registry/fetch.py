"""Registered models, brought to this machine."""

import os
from pathlib import Path

import mlflow.artifacts

from pipeline.registry.address import parse_address
from pipeline.registry.package import StoredPackage, read_package
from pipeline.registry.store import connect_to_existing, mlflow_errors
from pipeline.workspace import Workspace


def download_package(address: str, folder: Path) -> StoredPackage:
    """From the store that this process is connected to."""
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    with mlflow_errors(f"{address} cannot be fetched"):
        return read_package(Path(mlflow.artifacts.download_artifacts(address, dst_path=str(folder))), address)


def download_onnx(uri: str, folder: Path) -> Path:
    """The ONNX file behind a `models:/` address, from the current folder's store or MLFLOW_TRACKING_URI."""
    parse_address(uri)
    connect_to_existing(Workspace(Path.cwd()))
    return download_package(uri, folder).onnx
