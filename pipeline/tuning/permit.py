"""How far a trial's workers may train.

A trial that is stopped early must end by itself. Killing it would waste the process, and with several workers it
would leave their resources reserved, so that the next trial never starts.
"""

import time
from dataclasses import dataclass

from components.training.progress import EpochRecord
from components.training.store import RunStore
from pipeline.training.worker import StopEarly

_FILE = "permit.json"


@dataclass(frozen=True)
class Permit:
    address: str

    def grant(self, until_epoch: int, then_stop: bool = False) -> None:
        """`until_epoch` never falls, and stays as it is once `then_stop` is set, so every worker stops at one epoch."""
        RunStore(self.address).write_json(_FILE, [until_epoch, then_stop])

    def wait(self, record: EpochRecord) -> None:
        """The loop's `after_epoch`."""
        store = RunStore(self.address)
        while True:
            until_epoch, then_stop = store.read_json(_FILE)
            if record.epoch < until_epoch:
                return
            if then_stop:
                raise StopEarly
            time.sleep(store.seconds_between_looks)
