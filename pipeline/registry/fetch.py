"""Registered models, brought to this machine."""

from pathlib import Path

import mlflow.artifacts

from components.errors import UserError
from pipeline.registry.address import parse_address
from pipeline.registry.package import StoredPackage, read_package
from pipeline.registry.store import Registry, connect_to_existing, mlflow_errors
from pipeline.workspace import Workspace


def download_package(address: str, folder: Path) -> StoredPackage:
    """From the store that this process is connected to."""
    with mlflow_errors(f"{address} cannot be fetched"):
        return read_package(Path(mlflow.artifacts.download_artifacts(address, dst_path=str(folder))), address)


def download_onnx(uri: str, folder: Path) -> Path:
    """The ONNX file behind a `models:/` address, from the current folder's store or MLFLOW_TRACKING_URI."""
    name, client = parse_address(uri).name, connect_to_existing(Workspace(Path.cwd()))
    with mlflow_errors(f"{uri} cannot be fetched"):
        if name and Registry(client, name).model() is None:
            others = ", ".join(model.name for model in client.search_registered_models(max_results=10)) or "none"
            raise UserError(f"{uri} cannot be fetched: the model {name} is not found. Registered models: {others}.")
    return download_package(uri, folder).onnx
