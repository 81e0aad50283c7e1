"""The folder that a registered version points to: an MLflow model that needs neither this project nor PyTorch."""

import hashlib
import inspect
import logging
import tempfile
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import cv2
import mlflow.pyfunc
import numpy as np
import onnxruntime
import pandas as pd
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import Array, DataType

from components.errors import UserError
from components.serving import runtime
from pipeline.registry import loader

FORMAT_VERSION = 1
_FORMAT_KEY = "lowlight_format_version"
_DATA = "detector"
_TRAINED_ON = "training-images.sha256"


def _code() -> dict[str, str]:
    entry = inspect.getsource(loader).replace(f"from {runtime.__name__} import", "from .runtime import")
    return {"__init__.py": "", "runtime.py": inspect.getsource(runtime), "loader.py": entry}


def _signature(confidence: float) -> ModelSignature:
    record = {"image": DataType.long, "label": DataType.string, "score": DataType.double}
    outputs = [*(ColSpec(kind, name) for name, kind in record.items()), ColSpec(Array(DataType.double), "box")]
    params = ParamSchema([ParamSpec("confidence", DataType.double, confidence)])
    return ModelSignature(Schema([ColSpec(DataType.binary, "image")]), Schema([*outputs]), params)


def _input_example() -> pd.DataFrame:
    """A generated picture, so that none of the user's data travels with the model."""
    dusk = np.tile(np.arange(64, dtype=np.uint8), (48, 1))
    return pd.DataFrame({"image": [cv2.imencode(".png", dusk)[1].tobytes()]})


def _requirements() -> list[str]:
    pins = {name: version(name) for name in ("mlflow-skinny", "numpy", "pandas", "opencv-python-headless")}
    # Asked of the module, which onnxruntime-gpu also provides.
    return [f"{name}=={pin}" for name, pin in (pins | {"onnxruntime": onnxruntime.__version__}).items()]


@dataclass(frozen=True)
class Package:
    onnx: bytes
    confidence: float
    trained_on: dict[str, str]  # the picture hash of each training image, by its SHA-256

    @cached_property
    def _files(self) -> dict[str, bytes]:
        hashes = "".join(f"{digest} {picture}\n" for digest, picture in sorted(self.trained_on.items()))
        return {loader.ONNX_FILE: self.onnx, _TRAINED_ON: hashes.encode()}

    @cached_property
    def digest(self) -> str:
        """Equal for packages that give the same boxes and were trained on the same images."""
        parts = [str(FORMAT_VERSION).encode(), *self._files.values(), *map(str.encode, _code().values())]
        return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()

    def write(self, folder: Path, model: Model) -> None:
        # It warns of an environment without pip, such as one that uv made, though the model needs none.
        logging.getLogger("mlflow.utils.environment").setLevel(logging.ERROR)
        # Python imports a name once, so versions with different code can share a process only under different names.
        module = f"lowlight_model_{self.digest[:12]}"
        with tempfile.TemporaryDirectory() as scratch:
            data, code = Path(scratch, _DATA), Path(scratch, module)
            for parent, files in ((data, self._files), (code, {name: text.encode() for name, text in _code().items()})):
                parent.mkdir()
                for name, content in files.items():
                    (parent / name).write_bytes(content)
            mlflow.pyfunc.save_model(
                str(folder),
                loader_module=f"{module}.loader",
                data_path=str(data),
                code_paths=[str(code)],
                mlflow_model=model,
                signature=_signature(self.confidence),
                input_example=_input_example(),
                pip_requirements=_requirements(),
                metadata={_FORMAT_KEY: FORMAT_VERSION},
                uv_project_path=scratch,  # or a uv.lock in the current folder would become the model's environment
            )


@dataclass(frozen=True)
class StoredPackage:
    onnx: Path
    trained_on: dict[str, str]


def read_package(folder: Path, address: str) -> StoredPackage:
    data = folder / "data" / _DATA
    stored = (Model.load(folder).metadata or {}).get(_FORMAT_KEY) if (folder / "MLmodel").is_file() else None
    if stored is None:
        raise UserError(f"{address} was not made by `lowlight register`, or its files are gone.")
    if stored != FORMAT_VERSION:
        raise UserError(f"{address} has format version {stored}, and this release reads {FORMAT_VERSION}.")
    lines = (line.partition(" ") for line in (data / _TRAINED_ON).read_text("ascii").splitlines())
    return StoredPackage(data / loader.ONNX_FILE, {digest: picture for digest, _, picture in lines})
