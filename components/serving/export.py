"""A weights file as fused ONNX, with all that serving needs in its metadata."""

import io
import json
import warnings
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from components.errors import UserError
from components.files import file_sha256
from components.serving.gathered_sampling import GatheredSampling
from components.serving.model_files import DEFAULT_CONFIDENCE
from components.serving.runtime import FORMAT_VERSION, METADATA_KEY
from models.detector import Detector
from models.fuse import fused
from models.weights import TrainedModel, WeightsError, load_weights

_OPSET = 17
_FREE_AXES = {
    "images": {0: "batch", 2: "height", 3: "width"},
    "boxes_xyxy": {0: "batch", 1: "anchors"},
    "scores": {0: "batch", 1: "anchors"},
}


class _Detecting(nn.Module):
    def __init__(self, detector: Detector) -> None:
        super().__init__()
        self.detector = detector

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        with GatheredSampling():
            return self.detector.detect(images)


def read_weights(path: Path) -> TrainedModel:
    try:
        return load_weights(path)
    except WeightsError as error:
        raise UserError(str(error)) from error


def _traced(detector: Detector) -> onnx.ModelProto:
    buffer = io.BytesIO()
    # The tracing exporter is several times quicker than the torch.export one, and records no source paths.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _Detecting(fused(detector)).eval(),
            (torch.zeros(2, 3, 64, 96),),
            buffer,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=_OPSET,
            input_names=["images"],
            output_names=["boxes_xyxy", "scores"],
            dynamic_axes=_FREE_AXES,
        )
    return onnx.load_model_from_string(buffer.getvalue())


def with_confidence(exported: bytes, confidence: float) -> bytes:
    graph = onnx.load_model_from_string(exported)
    [entry] = graph.metadata_props
    entry.value = json.dumps(json.loads(entry.value) | {"confidence": confidence})
    return graph.SerializeToString(deterministic=True)


def export_onnx(weights: Path, confidence: float = DEFAULT_CONFIDENCE) -> bytes:
    """The ONNX file's bytes, which are the same for the same weights. `confidence` is its default threshold."""
    model = read_weights(weights)
    graph = _traced(model.detector)
    for output, width in zip(graph.graph.output, (4, len(model.classes)), strict=True):
        output.type.tensor_type.shape.dim[2].dim_value = width
    metadata = {
        "format_version": FORMAT_VERSION,
        "name": model.name,
        "classes": model.classes,
        "category_ids": model.category_ids,
        "image_size": model.image_size,
        "confidence": confidence,
        "weights_sha256": file_sha256(weights),
    }
    onnx.helper.set_model_props(graph, {METADATA_KEY: json.dumps(metadata)})
    return graph.SerializeToString(deterministic=True)
