"""The record of every decision, kept in the versions' tags, and the one way in which the champion changes."""

import json
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, Literal

from components.errors import UserError
from pipeline.registry.store import CHALLENGER, CHAMPION, Registry

FORMAT_VERSION = 1
LATEST_TAG = "decision"
_RECORD_PREFIX = "lowlight.decision."
_PENDING_TAG = "lowlight.pending"  # on the version, since a registered model's tag holds only 5,000 characters

Action = Literal["first", "promoted", "forced", "refused", "restored", "rolled back"]
_WORDS: dict[Action, str] = {
    "first": "first champion",
    "promoted": "promoted over v{}",
    "forced": "forced over v{}",
    "refused": "refused against v{}",
    "restored": "restored in place of v{}",
    "rolled back": "rolled back to v{}",
}


@dataclass(frozen=True)
class Decision:
    action: Action
    version: int
    other: int | None = None  # the champion at the time or, for "rolled back", the one that came back
    reason: str | None = None  # the user's own
    objections: list[str] = field(default_factory=list)  # the gate's
    evidence: dict[str, Any] = field(default_factory=dict)
    number: int = 0  # its place among all decisions of the registered model
    time: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))

    @property
    def crowns(self) -> bool:
        return self.action not in ("refused", "rolled back")

    def __str__(self) -> str:
        return _WORDS[self.action].format(self.other)


def _encode(decision: Decision) -> str:
    return json.dumps({**asdict(decision), "format_version": FORMAT_VERSION}, ensure_ascii=False)


def _decode(text: str, where: str) -> Decision:
    try:
        fields = dict(json.loads(text))
        if (stored := fields.pop("format_version")) != FORMAT_VERSION:
            raise UserError(f"{where} has format version {stored}, and this release reads {FORMAT_VERSION}.")
        return Decision(**fields)
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{where} is not the record of a decision. Mend or delete it in MLflow.") from error


def history(registry: Registry) -> list[Decision]:
    """Oldest first."""
    decisions = [
        _decode(text, f"The tag {key} of {registry.address(number)}")
        for number, version in registry.versions().items()
        for key, text in version.tags.items()
        if key.startswith(_RECORD_PREFIX)
    ]
    return sorted(decisions, key=lambda decision: decision.number)


def former_champions(decisions: list[Decision]) -> set[int]:
    """Every version that the records show as the champion at some time."""
    return {number for past in decisions if past.crowns for number in (past.version, past.other) if number is not None}


def _numbered(registry: Registry, decision: Decision) -> Decision:
    return replace(decision, number=1 + max((earlier.number for earlier in history(registry)), default=0))


def _write(registry: Registry, decision: Decision) -> None:
    # The record comes last, so that whoever finds it knows that both tags are there.
    tags = {LATEST_TAG: str(decision), f"{_RECORD_PREFIX}{decision.number:04d}": _encode(decision)}
    if version := registry.versions().get(decision.version):
        registry.set_tags(version, tags)


def record_refusal(registry: Registry, decision: Decision) -> None:
    """Once for each champion, gate and set of images."""
    earlier = [past for past in history(registry) if past.version == decision.version][-1:]
    seen = [(past.action, past.other, past.evidence.get("basis")) for past in earlier]
    if (decision.action, decision.other, decision.evidence.get("basis")) not in seen:
        _write(registry, _numbered(registry, decision))


def _complete(registry: Registry, decision: Decision) -> None:
    _write(registry, decision)
    settled = [decision.version]
    if decision.action == "restored" and decision.other is not None:
        _write(registry, replace(decision, action="rolled back", version=decision.other, other=decision.version))
        settled.append(decision.other)
    if registry.aliases().get(CHALLENGER) in settled:
        registry.client.delete_registered_model_alias(registry.name, CHALLENGER)
    registry.client.delete_model_version_tag(registry.name, str(decision.version), _PENDING_TAG)


def crown(registry: Registry, decision: Decision) -> None:
    """Make `decision.version` the champion. Setting the alias is the one step that counts; `settle` mends the rest."""
    decision = _numbered(registry, decision)
    registry.client.set_model_version_tag(registry.name, str(decision.version), _PENDING_TAG, _encode(decision))
    registry.client.set_registered_model_alias(registry.name, CHAMPION, str(decision.version))
    _complete(registry, decision)


def settle(registry: Registry) -> None:
    """After a killed `crown`: finish it if the alias has moved, and forget it if not."""
    for number, version in registry.versions().items():
        if _PENDING_TAG in version.tags:
            decision = _decode(version.tags[_PENDING_TAG], f"The tag {_PENDING_TAG} of {registry.address(number)}")
            if registry.aliases().get(CHAMPION) == number:
                _complete(registry, decision)
            else:
                registry.client.delete_model_version_tag(registry.name, str(number), _PENDING_TAG)
