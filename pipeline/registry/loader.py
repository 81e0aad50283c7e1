"""MLflow's entry to a registered model. A copy of this file and of the serving file is all of the model's code."""

import os
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException

from components.serving.runtime import OnnxDetector

ONNX_FILE = "model.onnx"


class RegisteredDetector:
    def __init__(self, detector: OnnxDetector) -> None:
        self.detector = detector

    def predict(self, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> list[dict[str, Any]]:
        """Encoded images in the column `image` -> records, whose `image` is a position in that column."""
        confidence = (params or {}).get("confidence", self.detector.confidence)
        if not 0 <= confidence <= 1:
            raise MlflowException.invalid_parameter_value(f"confidence must be between 0 and 1, not {confidence}")
        records = []
        for position, encoded in enumerate(model_input["image"]):
            try:
                records += self.detector.predict(encoded, position, confidence)
            except (ValueError, TypeError) as error:
                raise MlflowException.invalid_parameter_value(f"image {position}: {error}") from error
        return records


def _load_pyfunc(data_path: str) -> RegisteredDetector:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    return RegisteredDetector(OnnxDetector(Path(data_path) / ONNX_FILE))
