"""The `cluster` section of params.yaml."""

import os
from dataclasses import dataclass

from components.errors import UserError

_SCHEMES = ("http://", "https://", "rayjob://")


@dataclass(frozen=True)
class ClusterConfig:
    address: str | None = "auto"
    storage: str | None = "auto"
    wait_minutes: float = 15

    def __post_init__(self) -> None:
        address = (self.address or "auto").lower()
        if address not in ("auto", "local") and not address.startswith(_SCHEMES):
            raise UserError(
                "cluster.address takes auto, local, the address of Ray's dashboard (such as http://127.0.0.1:8265) "
                f"or rayjob://NAMESPACE/TEMPLATE, not {self.address!r}"
            )
        for key, value in (("address", address), ("storage", self.storage or "")):
            if "@" in value.partition("://")[2].partition("/")[0]:
                raise UserError(f"cluster.{key} must hold no login, since params.yaml is committed and uploaded.")
        if self.wait_minutes < 0:
            raise UserError(f"cluster.wait_minutes cannot be negative, as {self.wait_minutes:g} is")

    @property
    def submits_to(self) -> str | None:
        """None for this machine."""
        address = self.address or "auto"
        if address.lower() == "auto":
            # In the order in which `ray job submit` reads them.
            address = os.environ.get("RAY_API_SERVER_ADDRESS") or os.environ.get("RAY_ADDRESS", "")
        scheme, separator, rest = address.partition("://")
        return f"{scheme.lower()}{separator}{rest.rstrip('/')}" if address.lower().startswith(_SCHEMES) else None

    @property
    def own_storage(self) -> str | None:
        return None if (self.storage or "auto").lower() == "auto" else self.storage
