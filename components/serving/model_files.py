"""Opens a weights file or an ONNX file for serving. PyTorch is imported only if there is something to export."""

from pathlib import Path

from components.errors import UserError
from components.files import file_sha256
from components.serving.runtime import OnnxDetector

DEFAULT_CONFIDENCE = 0.25


def is_weights_file(path: Path) -> bool:
    """Told by content, whatever the file is called: safetensors starts with a length and a JSON header."""
    if not path.is_file():
        raise UserError(
            f"{path} is {'a folder' if path.is_dir() else 'missing'}. "
            "Name a model's file, such as outputs/goi-yolo/model.safetensors."
        )
    with path.open("rb") as file:
        return file.read(10)[8:] == b'{"'


def exported_beside(weights: Path, threads: int | None = None) -> OnnxDetector | None:
    """The ONNX file that `evaluate` left beside the weights, unless it was made from other weights."""
    try:
        detector = OnnxDetector(weights.with_suffix(".onnx"), threads)
    except (OSError, ValueError):
        return None
    return detector if detector.metadata["weights_sha256"] == file_sha256(weights) else None


def open_detector(path: Path, threads: int | None = None) -> OnnxDetector:
    if not is_weights_file(path):
        try:
            return OnnxDetector(path, threads)
        except ValueError as error:
            raise UserError(f"{path} is not a lowlight weights file, and is {error}") from error
    if detector := exported_beside(path, threads):
        return detector
    from components.serving.export import export_onnx

    return OnnxDetector(export_onnx(path), threads)
