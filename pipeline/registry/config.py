"""The `registry` section of the parameters."""

import re
from dataclasses import dataclass, field
from typing import Literal

from components.errors import UserError
from components.promotion_config import GateConfig

# MLflow refuses some of these in a name, and misreads the others in a `models:/` address or a search.
_UNSAFE = re.compile(r'[/\\:?#@%"\x00-\x1f]|^[.\s]|\s$')
_LONGEST_NAME = 200


@dataclass(frozen=True)
class RegistryConfig:
    name: str = "auto"
    metric: Literal["map50_95", "map50"] = "map50_95"
    gate: GateConfig = field(default_factory=GateConfig)

    def __post_init__(self) -> None:
        if not 0 < len(self.name) <= _LONGEST_NAME or _UNSAFE.search(self.name):
            raise UserError(
                f"registry.name cannot be {self.name!r}. A name has 1 to {_LONGEST_NAME} characters, "
                'none of / \\ : ? # @ % ", no dot at the start and no space at either end.'
            )

    @property
    def follows_dataset(self) -> bool:
        return self.name.lower() == "auto"

    def name_for(self, dataset: str) -> str:
        return _UNSAFE.sub("-", dataset[:_LONGEST_NAME]) if self.follows_dataset else self.name
