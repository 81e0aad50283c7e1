"""MLflow's entry to a registered model. A copy of this file and of the serving file is all of the model's code."""

import base64
import os
import re
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException

from components.serving.runtime import OnnxDetector

ONNX_FILE = "model.onnx"
_BASE64 = re.compile(rb"[A-Za-z0-9+/\r\n]+(?:={1,2}\s*)?")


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
                # MLflow's server decodes base64 under `dataframe_records`, but hands it on as it is under `inputs`.
                content = base64.b64decode(encoded) if _BASE64.fullmatch(encoded) else encoded
                records += self.detector.predict(content, position, confidence)
            except (ValueError, TypeError) as error:
                raise MlflowException.invalid_parameter_value(f"image {position}: {error}") from error
        return records


def _load_pyfunc(data_path: str) -> RegisteredDetector:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    return RegisteredDetector(OnnxDetector(Path(data_path) / ONNX_FILE))
