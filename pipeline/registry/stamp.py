"""One small file for each model, in one folder: how a single DVC stage can depend on every entry of `models`."""

from components.files import file_sha256, write_json
from pipeline.workspace import Workspace, made_by


def write_stamp(workspace: Workspace, name: str) -> None:
    files = workspace.model(name)
    paths = (files.weights, files.run, files.history, files.metrics, files.onnx, files.evaluation / "results.json")
    hashes = {path.name: file_sha256(made_by(path, f"evaluate {name}")) for path in paths}
    write_json(workspace.state / "evaluated" / f"{name}.json", {"format_version": 1, "sha256": hashes})
