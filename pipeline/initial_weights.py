"""From `train.init` to a file on this machine, and the words that identify its content."""

from pathlib import Path
from typing import NamedTuple

from components.errors import UserError
from components.files import file_sha256, replacing_folder
from components.training.config import named_weights
from pipeline import tracking
from pipeline.registry.address import SCHEME, parse_address
from pipeline.workspace import Workspace

_WEIGHTS = "model.safetensors"


class InitialWeights(NamedTuple):
    path: Path | None
    description: str  # empty from scratch


def _registered(workspace: Workspace, address: str) -> Path:
    """A version holds the fused network, which cannot be trained. Its run holds the weights."""
    from mlflow.exceptions import MlflowException

    name, alias, version = parse_address(address)
    client = tracking.connect(workspace)
    try:
        if name and alias:
            run_id = client.get_model_version_by_alias(name, alias).run_id
        elif name and version:
            run_id = client.get_model_version(name, version).run_id
        else:
            run_id = client.get_logged_model(address.rpartition("/")[2]).source_run_id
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
    if not (init := named_weights(init)):
        return InitialWeights(None, "")
    path = _registered(workspace, init) if init.startswith(SCHEME) else workspace.root / Path(init).expanduser()
    if not path.is_file():
        raise UserError(f"train.init: there is no file {path}")
    if path.resolve().is_relative_to(workspace.outputs):
        raise UserError(
            f"train.init: training replaces the files in outputs/. Copy {init} elsewhere and name the copy."
        )
    return InitialWeights(path, f"{path.name} sha256:{file_sha256(path)[:16]}")
