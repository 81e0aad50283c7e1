"""Registered models, brought to this machine."""

import os
import re
from pathlib import Path

import mlflow.artifacts

from components.errors import UserError
from pipeline.registry.package import StoredPackage, read_package
from pipeline.registry.store import connect_to_existing, mlflow_errors
from pipeline.workspace import Workspace

_ADDRESS = re.compile(r"models:/+(m-[0-9a-f]+|[^/]+[/@][^/]+)")


def download_package(address: str, folder: Path) -> StoredPackage:
    """From the store that this process is connected to."""
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    with mlflow_errors(f"{address} cannot be fetched"):
        return read_package(Path(mlflow.artifacts.download_artifacts(address, dst_path=str(folder))), address)


def download_onnx(uri: str, folder: Path) -> Path:
    """The ONNX file behind a `models:/` address, from the current folder's store or MLFLOW_TRACKING_URI."""
    if not _ADDRESS.fullmatch(uri):
        raise UserError(f"{uri} names no version. Write models:/NAME@champion, or a number as in models:/NAME/3.")
    connect_to_existing(Workspace(Path.cwd()))
    return download_package(uri, folder).onnx
