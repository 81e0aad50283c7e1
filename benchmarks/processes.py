"""Each measurement is a process of its own, so that start-up and peak memory are its own too."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pipeline.environment import BRIEF_SPINNING

ROOT = Path(__file__).parent.parent


@dataclass(frozen=True)
class Measured:
    started: float
    seconds: float
    peak_gb: float  # resident, of the largest process
    result: dict[str, Any] = field(default_factory=dict)


def measure(command: Sequence[str | Path], folder: Path, **variables: str) -> Measured:
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        started = time.time()
        environment = os.environ | {"PYTHONPATH": str(ROOT)} | variables
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.time() - started, os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            sys.exit(f"{' '.join(map(str, command))} failed:\n{log.read()[-3000:]}")
    return Measured(started, seconds, usage.ru_maxrss / 1e6)


def lowlight(folder: Path, *arguments: str | Path) -> Measured:
    return measure([sys.executable, "-m", "pipeline", *arguments], folder)


@dataclass(frozen=True)
class Sides:
    scratch: Path
    peer_python: Path

    def _task(self, command: list[str | Path], task: str, values: dict[str, Any], **variables: str) -> Measured:
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        timed = measure([*command, task, json.dumps(values | {"folder": folder}, default=str)], folder, **variables)
        return Measured(timed.started, timed.seconds, timed.peak_gb, json.loads((folder / "result.json").read_text()))

    def ours(self, task: str, **values: Any) -> Measured:
        return self._task([sys.executable, "-m", "benchmarks.our_side"], task, values, **BRIEF_SPINNING)

    def peer(self, task: str, **values: Any) -> Measured:
        settings = self.scratch / "peer-settings"
        settings.mkdir(exist_ok=True)
        offline = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": str(settings)}
        return self._task([self.peer_python, ROOT / "benchmarks" / "peer_side.py"], task, values, **offline)


def spread(values: Sequence[float], digits: int = 2) -> str:
    """The median, and the range if there are several."""
    middle = f"{statistics.median(values):.{digits}f}"
    return middle if len(values) == 1 else f"{middle} ({min(values):.{digits}f} to {max(values):.{digits}f})"


def ratio(numerators: Sequence[float], denominators: Sequence[float]) -> str:
    """Over every pairing, so that the range holds the noise of both sides."""
    return spread([above / below for above in numerators for below in denominators])


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(f"\n## {title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |", flush=True)
