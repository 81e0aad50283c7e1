from dataclasses import dataclass


@dataclass(frozen=True)
class RegistryConfig:
    name: str = "auto"
