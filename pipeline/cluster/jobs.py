"""What submitting needs from a cluster. Ray's job server and KubeRay's RayJobs both provide it."""

from pathlib import Path
from typing import Literal, NamedTuple, Protocol

Phase = Literal["running", "succeeded", "failed", "stopped"]


class JobState(NamedTuple):
    phase: Phase
    message: str  # what it waits for, or why it failed


def cause_in(message: str) -> str:
    """Without the end of the log, which Ray appends and the user has already seen."""
    return message.partition("\n")[0].partition(", last available logs")[0]


class Jobs(Protocol):
    """A lost connection raises ConnectionError, and a refusal UserError."""

    def state(self, name: str) -> JobState | None:
        """None if there is no such job."""

    def submit(self, name: str, entrypoint: str, folder: Path, variables: dict[str, str]) -> None:
        """A job of that name that appeared meanwhile is no error."""

    def logs(self, name: str) -> str:
        """All that it has printed so far."""

    def stop_command(self, name: str) -> str: ...
