from dataclasses import dataclass


@dataclass(frozen=True)
class DataConfig:
    source: str = "demo"
    split: str = "8:1:1"
