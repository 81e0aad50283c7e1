"""Reads a YOLOv8 `.pt` file. It is a pickle of whole modules; none of the code that it names is imported or run."""

import pickle
import re
import zipfile
from collections import OrderedDict
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from models.transfer import Donor
from models.weights import WeightsError

# The published network is a numbered list of layers.
_LAYERS = {
    0: "backbone.stem",
    **{2 * stage - 3 + part: f"backbone.stage{stage}.{part}" for stage in (2, 3, 4, 5) for part in (0, 1)},
    9: "backbone.pooling",
    12: "neck.middle4",
    15: "neck.out3",
    16: "neck.down3",
    18: "neck.out4",
    19: "neck.down4",
    21: "neck.out5",
}
_HEAD = re.compile(r"model\.22\.cv([23])\.(\d)\.(\d)\.(.+)")
_INSIDE_BLOCKS = (
    (r"\.m\.(\d+)\.cv1", r".bottlenecks.\1.0"),
    (r"\.m\.(\d+)\.cv2", r".bottlenecks.\1.1"),
    (r"\.cv1", ".enter"),
    (r"\.cv2", ".leave"),
)
_LARGEST_UNPACKED = 2 << 30


class _Inert:
    """Stands in for every class and function that the file names, and only holds what it is given."""

    state: Any = None

    def __init__(self, *_: Any, **__: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _Unpickler(pickle.Unpickler):
    """PyTorch's own loader is no use here: it either refuses such a file or runs it."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        [name] = [name for name in archive.namelist() if name.endswith("/data.pkl")]
        super().__init__(archive.open(name))
        self.storage = cache(lambda key: bytearray(archive.read(f"{name.removesuffix('.pkl')}/{key}")))

    def persistent_load(self, reference: Any) -> Tensor:
        _, dtype, key, *_ = reference
        return torch.frombuffer(self.storage(key), dtype=dtype)

    def find_class(self, module: str, name: str) -> Any:
        # New objects each time, since a pickle can set attributes on what it is handed.
        known = {
            "collections.OrderedDict": OrderedDict,
            "torch._utils._rebuild_tensor_v2": lambda flat, at, size, stride, *_: Tensor.as_strided(
                flat, size, stride, at
            ),
            "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
            "torch.FloatStorage": torch.float32,
            "torch.HalfStorage": torch.float16,
            "torch.BFloat16Storage": torch.bfloat16,
            "torch.DoubleStorage": torch.float64,
            "torch.LongStorage": torch.int64,
        }
        return known.get(f"{module}.{name}") or type("Inert", (_Inert,), {})


def _named_tensors(module: _Inert, prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    for name, tensor in (module.state["_parameters"] | module.state["_buffers"]).items():
        if isinstance(tensor, Tensor):
            yield prefix + name, tensor
    for name, child in module.state["_modules"].items():
        yield from _named_tensors(child, f"{prefix}{name}.")


def _our_name(name: str) -> str:
    name = name.replace(".bn.", ".norm.")
    if head := _HEAD.fullmatch(name):
        task, level, depth, rest = "box" if head[1] == "2" else "class", head[2], head[3], head[4]
        return f"head.levels.{level}.{f'{task}_output' if depth == '2' else f'{task}_tower.{depth}'}.{rest}"
    _, number, rest = name.split(".", 2)
    name = f"{_LAYERS.get(int(number), 'unused')}.{rest}"
    for pattern, replacement in _INSIDE_BLOCKS:
        name = re.sub(pattern, replacement, name)
    return name


def read_yolov8_checkpoint(path: Path) -> Donor:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _LARGEST_UNPACKED:
                raise ValueError("it unpacks to more than 2 GiB")
            content = _Unpickler(archive).load()
        network = content.get("ema") or content["model"]
        tensors = {_our_name(name): tensor for name, tensor in _named_tensors(network)}
        names = network.state["names"]
        classes = tuple(map(str, names.values() if isinstance(names, dict) else names))
        if len(tensors["head.levels.0.class_output.bias"]) != len(classes):
            raise ValueError("its class names do not match its head")
    except OSError:
        raise
    except Exception as error:  # a pickle can fail in any way
        raise WeightsError(f"{path} is not a YOLOv8 detection checkpoint ({error!r})") from error
    return Donor(tensors, classes)
