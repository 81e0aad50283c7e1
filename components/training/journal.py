"""Writes checkpoints and live status from a thread, so that the step never waits for storage."""

import copy
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict
from typing import Any, Self

import torch
from torch import Tensor

from components.training.checkpoints import Checkpoint, save_checkpoint
from components.training.progress import PROGRESS_FILE, Progress
from components.training.store import RunStore

STATUS_FILE = "status.json"
_SECONDS_BETWEEN_STATUSES = 1


class Journal:
    """Only the first worker's journal writes."""

    def __init__(self, store: RunStore, writes: bool) -> None:
        self.store, self.writes = store, writes
        self.thread = ThreadPoolExecutor(1)
        self.saving: Future[None] | None = None
        self.telling: Future[None] | None = None
        self.told: dict[str, Any] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.thread.shutdown()
        self._wait()

    def _wait(self) -> None:
        if self.saving:
            self.saving.result()

    def is_due(self, activity: str) -> bool:
        return self.told.get("activity") != activity or time.time() - self.told["time"] > _SECONDS_BETWEEN_STATUSES

    def tell(self, **status: Any) -> None:
        """Status is a courtesy: it is dropped while storage is slow, and a failure to write it stops nothing."""
        if self.writes and (self.telling is None or self.telling.done()):
            self.told = status | {"time": time.time()}
            self.telling = self.thread.submit(self.store.write_json, STATUS_FILE, self.told)

    def save(self, progress: Progress, tensors: dict[str, Tensor]) -> None:
        if self.writes:
            self._wait()
            copies = {
                name: tensor.to("cpu", copy=True, memory_format=torch.contiguous_format).contiguous()
                for name, tensor in tensors.items()
            }
            self.saving = self.thread.submit(self._write, Checkpoint(copy.deepcopy(progress), copies))

    def _write(self, checkpoint: Checkpoint) -> None:
        save_checkpoint(self.store, checkpoint)
        self.store.write_json(PROGRESS_FILE, asdict(checkpoint.progress))
