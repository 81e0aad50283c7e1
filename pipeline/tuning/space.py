"""A search's space: the keys that can be searched, the values that each may take, and what a point changes."""

import itertools
import json
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, get_args, get_type_hints

from components.errors import UserError
from components.lighting import LightingRanges
from components.training.config import TrainConfig
from models.architecture import Architecture
from pipeline.params import Params, assign
from pipeline.schema import build, suggestion
from pipeline.tuning.config import MOST_TRIALS, Search

Point = dict[str, Any]

_PARTS = get_type_hints(Architecture)
_NOT_THE_WEIGHTS = ("train.workers", "train.compile", "train.deterministic")
_KINDS = {
    "model": str,
    **_PARTS,
    **{f"train.{key}": kind for key, kind in get_type_hints(TrainConfig).items()},
    **{f"augment.train.{key}": kind for key, kind in get_type_hints(LightingRanges).items()},
}


@dataclass(frozen=True)
class Range:
    low: float = math.nan
    high: float = math.nan
    log: bool = False
    step: float | None = None

    def __post_init__(self) -> None:
        if not self.low < self.high:
            raise ValueError("low and high must both be given, with low below high")
        if self.log and (self.low <= 0 or self.step):
            raise ValueError("log needs a low above 0, and no step")
        if self.step is not None and self.step <= 0:
            raise ValueError(f"step must be above 0, not {self.step:g}")


Space = dict[str, list[Any] | Range]


def is_whole(key: str) -> bool:
    return int in (_KINDS[key], *get_args(_KINDS[key]))


def _entries(written: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """A key may be dotted, or indented under its section."""
    for key, value in written.items():
        name = f"{prefix}{key}"
        if isinstance(value, dict) and value and name not in _KINDS and not {"low", "high"} & set(value):
            yield from _entries(value, f"{name}.")
        else:
            yield name, value


def _check_key(key: str, where: str) -> None:
    section = key.split(".")[0]
    if section in ("seed", "data", "split"):
        raise UserError(f"{where} changes the validation images, so its trials could not be compared.")
    if key in _NOT_THE_WEIGHTS or section in ("evaluate", "registry") or key.startswith("augment.evaluate"):
        raise UserError(f"{where} does not change what is trained, so there is nothing to search.")
    if key not in _KINDS:
        meant = [known for known in _KINDS if known.split(".")[-1] == key.split(".")[-1]]
        raise UserError(f"Unknown key {where}. {suggestion(meant[0] if meant else key, _KINDS)}")


def _range(key: str, written: dict[str, Any], where: str, method: str) -> Range:
    if method == "grid":
        raise UserError(f"{where} is a range, and a grid needs a list. List the values, or set method to optuna.")
    span = build(Range, written, where)
    if is_whole(key) and any(number % 1 for number in (span.low, span.high, span.step or 1)):
        raise UserError(f"{where} takes whole numbers")
    return span


def read_space(name: str, search: Search) -> Space:
    space: Space = {}
    for key, written in _entries(search.space):
        where = f"tune.searches.{name}.space.{key}"
        _check_key(key, where)
        if isinstance(written, dict):
            space[key] = _range(key, written, where, search.method)
        elif isinstance(written, list) and written:
            if any(type(value) not in (str, int, float, list, type(None)) for value in written):
                raise UserError(f"{where} takes a list of numbers or names, not {written!r:.80}")
            space[key] = [value for position, value in enumerate(written) if value not in written[:position]]
        else:
            raise UserError(f"{where} is {written!r}. Give a list such as [1, 4, 8], or a range with low and high.")
    if search.method == "grid" and (points := math.prod(len(_ends(key, space)) for key in space)) > MOST_TRIALS:
        raise UserError(f"tune.searches.{name} has {points:,} points; the limit is {MOST_TRIALS:,}. Use optuna.")
    return space


def _ends(key: str, space: Space) -> list[Any]:
    values = space[key]
    return (
        values
        if isinstance(values, list)
        else [(int if is_whole(key) else float)(end) for end in (values.low, values.high)]
    )


def grid(space: Space) -> list[Point]:
    return [
        dict(zip(space, values, strict=True)) for values in itertools.product(*(_ends(key, space) for key in space))
    ]


def probes(space: Space) -> Iterator[Point]:
    """Points that meet any impossible value: each whole number of a range, and each pair of choices and ends."""
    first = {key: _ends(key, space)[0] for key in space}
    for key, values in space.items():
        if isinstance(values, Range) and is_whole(key):
            numbers = range(int(values.low), int(values.high) + 1, int(values.step or 1))
            yield from (first | {key: number} for number in numbers[:200])
    for keys in itertools.combinations(space, min(2, len(space))):
        yield from (first | point for point in grid({key: space[key] for key in keys}))


def describe_value(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:.4g}" if isinstance(value, float) else json.dumps(value)


def describe_point(point: Point) -> str:
    return " ".join(f"{key.removeprefix('train.')}={describe_value(value)}" for key, value in point.items())


class Resolved(NamedTuple):
    model: str
    parts: Point  # of the architecture, as a variant would list them
    settings: Point  # by dotted keys of params.yaml
    architecture: Architecture
    params: Params  # with `settings` applied


def resolve(params: Params, search: Search, point: Point) -> Resolved:
    [model] = params.model_names(str(point.get("model", search.model)))
    parts = {key: value for key, value in point.items() if key in _PARTS}
    settings = {key: value for key, value in point.items() if "." in key}
    values = asdict(params)
    for key, value in settings.items():
        assign(values, key, value)
    architecture = build(Architecture, asdict(params.architecture(model)) | parts)
    return Resolved(model, parts, settings, architecture, build(Params, values) if settings else params)
