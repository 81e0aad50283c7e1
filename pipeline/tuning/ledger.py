"""What a search must remember across a kill: its points, how each ended, and the time that it has used."""

import json
import time
from typing import Any

from components.errors import UserError
from components.training.store import RunStore
from pipeline.training.outages import when_storage_answers
from pipeline.tuning.trial import Trial

FORMAT_VERSION = 1
_SECONDS_BETWEEN_SAVES = 15


class Ledger:
    def __init__(self, store: RunStore, name: str, wait_seconds: float = 0) -> None:
        self.store, self.name, self.wait_seconds, self.opened_at = store, name, wait_seconds, time.monotonic()
        self.saved_at, path = self.opened_at, f"{store.address}/{name}"
        stored: dict[str, Any] = {"format_version": FORMAT_VERSION, "seconds": 0, "trials": {}}
        try:
            if name in store.names():
                stored = json.loads(store.read(name))
            if stored["format_version"] > FORMAT_VERSION:
                raise UserError(f"{path} was written by a newer release of lowlight. Upgrade to open it.")
            self.earlier_seconds: float = stored["seconds"]
            self.entries: dict[str, dict[str, Any]] = stored["trials"]  # by label, in order
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(
                f"{path} is damaged. Delete it to start the search again; finished runs are kept."
            ) from error

    @property
    def seconds(self) -> float:
        return self.earlier_seconds + time.monotonic() - self.opened_at

    def note(self, trial: Trial) -> None:
        entry = {"point": trial.point, "state": trial.state, "error": trial.error}
        if entry != self.entries.get(trial.label):
            self.entries[trial.label] = entry
            self.save()

    def keep_time(self) -> None:
        if time.monotonic() - self.saved_at > _SECONDS_BETWEEN_SAVES:
            self.save()

    def save(self) -> None:
        self.saved_at = time.monotonic()
        content = {"format_version": FORMAT_VERSION, "seconds": self.seconds, "trials": self.entries}
        when_storage_answers(lambda: self.store.write_json(self.name, content), self.wait_seconds)
