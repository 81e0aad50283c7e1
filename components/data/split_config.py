from dataclasses import dataclass


@dataclass(frozen=True)
class SplitConfig:
    pass
