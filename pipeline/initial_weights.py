"""From `train.init` to a file on this machine, and the words that identify its content."""

import re
from pathlib import Path
from typing import NamedTuple

from components.errors import UserError
from components.files import file_sha256, replacing_folder
from pipeline import tracking
from pipeline.workspace import Workspace

_VERSION = re.compile(r"models:/+(?P<name>[^/]+)(?:@(?P<alias>[^/@]+)|/(?P<number>\d+))")
_WEIGHTS = "model.safetensors"


class InitialWeights(NamedTuple):
    path: Path | None
    description: str  # empty from scratch


def _registered(workspace: Workspace, address: str) -> Path:
    """A version holds the fused network, which cannot be trained. Its run holds the weights."""
    from mlflow.exceptions import MlflowException

    if not (parts := _VERSION.fullmatch(address)):
        raise UserError(f"train.init: {address} names no version. Write models:/NAME@champion or models:/NAME/3.")
    client = tracking.connect(workspace)
    try:
        if parts["alias"]:
            run_id = client.get_model_version_by_alias(parts["name"], parts["alias"]).run_id
        else:
            run_id = client.get_model_version(parts["name"], parts["number"]).run_id
        if not run_id:
            raise UserError(f"train.init: {address} has no run, and so no weights that can be trained.")
        folder = workspace.state / "init" / run_id
        if not folder.exists():
            with replacing_folder(folder) as scratch:
                client.download_artifacts(run_id, _WEIGHTS, str(scratch))
    except MlflowException as error:
        raise UserError(f"train.init: {address} cannot be fetched: {error.message}") from error
    return folder / _WEIGHTS


def fetch_initial_weights(workspace: Workspace, init: str | None) -> InitialWeights:
    if not init or init.lower() == "none":
        return InitialWeights(None, "")
    path = _registered(workspace, init) if init.startswith("models:/") else workspace.root / Path(init).expanduser()
    if not path.is_file():
        raise UserError(f"train.init: there is no file {path}")
    if path.resolve().is_relative_to(workspace.outputs):
        raise UserError(
            f"train.init: training replaces the files in outputs/. Copy {init} elsewhere and name the copy."
        )
    return InitialWeights(path, f"{path.name} sha256:{file_sha256(path)[:16]}")
