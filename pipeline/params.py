"""`params.yaml` and `--set`, read into one checked value."""

import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from components.data.config import DataConfig
from components.data.split_config import SplitConfig, parse_ratio
from components.errors import UserError
from components.evaluation.config import EvaluateConfig
from components.lighting import AugmentConfig
from components.training.config import TrainConfig
from models.architecture import NAMED, Architecture
from pipeline.cluster.config import ClusterConfig
from pipeline.registry.config import RegistryConfig
from pipeline.schema import build, parse_yaml, suggestion
from pipeline.tuning.config import StudyConfig, TuneConfig

# A model's name becomes a folder and a DVC stage.
_MODEL_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_LARGEST_FILE = 1 << 20


@dataclass(frozen=True)
class Params:
    seed: int = 0
    data: DataConfig = field(default_factory=DataConfig)
    split: SplitConfig = field(default_factory=SplitConfig)
    augment: AugmentConfig = field(default_factory=AugmentConfig)
    models: tuple[str, ...] = ("dark-yolo", "goi-yolo")
    variants: dict[str, dict[str, Any]] = field(default_factory=dict)
    train: TrainConfig = field(default_factory=TrainConfig)
    evaluate: EvaluateConfig = field(default_factory=EvaluateConfig)
    registry: RegistryConfig = field(default_factory=RegistryConfig)
    tune: TuneConfig = field(default_factory=TuneConfig)
    study: StudyConfig = field(default_factory=StudyConfig)
    cluster: ClusterConfig = field(default_factory=ClusterConfig)

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**32:
            raise UserError(f"seed must be between 0 and {2**32 - 1}, not {self.seed}")
        parse_ratio(self.data.split)
        if not self.models:
            raise UserError(f"models is empty. List at least one of {', '.join(NAMED)}.")
        for where, names in (("models", self.models), ("variants and the built-in models", (*NAMED, *self.variants))):
            for position, name in enumerate(names):
                if name.lower() in map(str.lower, names[:position]):
                    raise UserError(f"{name} is named twice in {where}")
        for name in (*self.variants, *self.models):
            self.architecture(name)

    def architecture(self, name: str) -> Architecture:
        """Of a built-in model or a variant, in any letter case."""
        if name.lower() in NAMED:
            return NAMED[name.lower()]
        variants = {key.lower(): value for key, value in self.variants.items()}
        if name.lower() not in variants:
            raise UserError(f"There is no model named {name!r}. {suggestion(name, [*NAMED, *self.variants])}")
        if not _MODEL_NAME.fullmatch(name):
            raise UserError(f"variants.{name}: a name takes up to 64 letters, digits, '.', '_' and '-'")
        changes = dict(variants[name.lower()])
        base = str(changes.pop("base", "yolov8n"))
        if base.lower() not in NAMED:
            raise UserError(f"variants.{name}.base is {base!r}, not a built-in model. {suggestion(base, NAMED)}")
        return build(Architecture, asdict(NAMED[base.lower()]) | changes, f"variants.{name}")

    def model_names(self, name: str | None) -> tuple[str, ...]:
        """Every entry of `models`, or the one that is named, spelt as `models` spells it."""
        if name is None:
            return self.models
        self.architecture(name)
        return (next(known for known in (*self.models, *self.variants, *NAMED) if known.lower() == name.lower()),)


def assign(values: dict[str, Any], key: str, value: Any) -> None:
    """By a dotted key."""
    *sections, last = key.split(".")
    for section in sections:
        if values.get(section) is None:
            values[section] = {}
        values = values[section]
        if not isinstance(values, dict):
            raise UserError(f"--set {key}: {section} is a value, and has no keys")
    values[last] = value


def flattened(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat


def section_of(setting: str) -> str:
    """The top-level key that a `--set KEY=VALUE` changes: `train` for `train.epochs=20`."""
    return setting.partition("=")[0].strip().partition(".")[0]


def _override(values: dict[str, Any], assignment: str) -> None:
    key, equals, text = assignment.partition("=")
    if not equals or not key.strip():
        raise UserError(f"--set takes KEY=VALUE, such as train.epochs=20, not {assignment!r}")
    # Only lists, mappings and quotes need YAML. Anything else stays as typed, so that a path may hold "#" or ": ".
    structured = text.strip()[:1] in ("[", "{", "'", '"') or text.strip() in ("null", "")
    assign(values, key.strip(), parse_yaml(text, f"--set {key}") if structured else text.strip())


def read_values(path: Path) -> dict[str, Any]:
    """As the file has them, unchecked."""
    if not path.is_file():
        raise UserError(f"There is no {path}. Run this in a workspace; `lowlight init DIR` makes one.")
    if path.stat().st_size > _LARGEST_FILE:
        raise UserError(f"{path} is larger than the limit of 1 MiB")
    values = parse_yaml(path.read_bytes(), path.name) or {}
    if not isinstance(values, dict):
        raise UserError(f"{path.name} must hold keys and values, such as `seed: 0`")
    return values


def load_params(path: Path, overrides: list[str]) -> Params:
    values = read_values(path)
    for assignment in overrides:
        _override(values, assignment)
    return build(Params, values)
