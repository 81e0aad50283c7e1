"""The `tune` and `study` sections of params.yaml."""

import re
from dataclasses import dataclass, field
from typing import Any, Literal

from components.errors import UserError
from components.training.config import Auto
from pipeline.schema import build, suggestion

MOST_TRIALS = 1000
MOST_SEEDS = 100
# A search's name becomes a folder, a DVC stage and part of a variant's name.
_SEARCH_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,31}")


@dataclass(frozen=True)
class Search:
    model: str = "goi-yolo"
    space: dict[str, Any] = field(default_factory=dict)
    method: Literal["grid", "optuna"] = "grid"
    trials: int = 24  # this and the rest are for optuna
    grace_epochs: int | Auto = "auto"
    reduction: int = 3

    def __post_init__(self) -> None:
        if not self.space:
            raise ValueError("space is empty. Give at least one key and its values, such as `beta: [0.1, 0.3]`.")
        if not 1 <= self.trials <= MOST_TRIALS:
            raise ValueError(f"trials must be between 1 and {MOST_TRIALS}, not {self.trials}")
        if self.grace_epochs != "auto" and self.grace_epochs < 1:
            raise ValueError(f"grace_epochs must be at least 1, not {self.grace_epochs}")
        if self.reduction < 2:
            raise ValueError(f"reduction must be at least 2, not {self.reduction}")


def _shipped_searches() -> dict[str, dict[str, Any]]:
    grids: dict[str, dict[str, Any]] = {
        "beta": {"beta": [0.1, 0.2, 0.25, 0.3, 0.5]},
        "groups": {"groups": [1, 4, 8]},
        "batch-size": {"train.batch_size": [4, 8, 16]},
    }
    joint = {key: values for space in grids.values() for key, values in space.items()}
    joint["train.learning_rate"] = {"low": 0.002, "high": 0.04, "log": True}
    return {
        "beta": {"model": "goi-yolo", "space": grids["beta"]},
        "groups": {"model": "goi-yolo", "space": grids["groups"]},
        "batch-size": {"model": "dark-yolo", "space": grids["batch-size"]},
        "joint": {"model": "goi-yolo", "method": "optuna", "trials": 24, "space": joint},
    }


@dataclass(frozen=True)
class TuneConfig:
    metric: Literal["map50", "map50_95"] = "map50_95"
    hours: float | None = None
    at_once: int | Auto = "auto"
    per_gpu: int = 1
    # Each is checked when it is run, so that a half-written search does not stop training.
    searches: dict[str, dict[str, Any]] = field(default_factory=_shipped_searches)

    def __post_init__(self) -> None:
        if self.hours is not None and self.hours <= 0:
            raise UserError(f"tune.hours must be above 0, or null for no limit, not {self.hours:g}")
        if self.at_once != "auto" and self.at_once < 1:
            raise UserError(f"tune.at_once must be at least 1, not {self.at_once}")
        if not 1 <= self.per_gpu <= 100:
            raise UserError(f"tune.per_gpu must be between 1 and 100, not {self.per_gpu}")

    def search(self, typed: str) -> tuple[str, Search]:
        """In any letter case. The name comes back as params.yaml spells it."""
        names = [name for name in self.searches if name.lower() == typed.lower()]
        if not names:
            advice = suggestion(typed, self.searches) if self.searches else "tune.searches is empty."
            raise UserError(f"There is no search named {typed!r}. {advice}")
        name = typed if typed in names else names[0]
        if not _SEARCH_NAME.fullmatch(name):
            raise UserError(f"tune.searches.{name}: a name takes up to 32 letters, digits, '_' and '-'")
        return name, build(Search, self.searches[name], f"tune.searches.{name}")


@dataclass(frozen=True)
class StudyConfig:
    seeds: int = 3

    def __post_init__(self) -> None:
        if not 1 <= self.seeds <= MOST_SEEDS:
            raise UserError(f"study.seeds is a count between 1 and {MOST_SEEDS}, not {self.seeds}")
