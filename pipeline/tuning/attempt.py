"""A trial inside its Ray process: trains on a thread, and hands out one validation score at a time."""

import time
import traceback
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

import torch

from components.hardware import best_device
from components.training.store import RunStore
from pipeline.training.monitor import in_background
from pipeline.training.runs import read_progress
from pipeline.training.worker import WorkOrder, hopeless, work
from pipeline.tuning.capacity import Capacity
from pipeline.tuning.permit import Permit
from pipeline.tuning.trial import validation_curve

# Ray Tune can end a trial only between two results, so one is given this often, even if it is empty.
_SECONDS_BETWEEN_RESULTS = 3
_ERROR_FILE = "error.txt"


def cause_of_death(store: RunStore) -> str:
    """Of a trial's last attempt, which ended without a result."""
    if _ERROR_FILE not in store.names():
        return "Its process died, perhaps for lack of memory."
    return f"{store.read(_ERROR_FILE).decode().strip().splitlines()[-1]:.200} (see {store.address}/{_ERROR_FILE})"


@dataclass(frozen=True)
class Assignment:
    order: WorkOrder
    capacity: Capacity
    judged_by: str | None  # the metric on which it may be stopped early


class Attempt:
    def __init__(self, assignment: Assignment) -> None:
        self.assignment, self.store = assignment, RunStore(assignment.order.store_address)
        self.permit = Permit(self.store.address)
        self.training: Future[None] | None = None
        self.reported_epoch = self.granted_epoch = 0
        self.store.remove(_ERROR_FILE)

    def _train(self) -> None:
        order, capacity = self.assignment.order, self.assignment.capacity
        torch.set_num_threads(max(1, int(capacity.seat["CPU"])))
        if capacity.workers == 1:
            work(order, best_device(), self.permit.wait)  # Ray Train would start six more processes
            return
        from pipeline.training.ray_train import fit

        fit(order, capacity.workers, capacity.seat, capacity.site, self.permit.wait)

    def _go_on(self) -> None:
        recipe = self.assignment.order.recipe
        later = range(self.reported_epoch + 1, recipe.epochs)
        until = (
            next(filter(recipe.validates_after, later), recipe.epochs) if self.assignment.judged_by else recipe.epochs
        )
        if until > self.granted_epoch:
            self.granted_epoch = until
            self.permit.grant(until)
        self.training = self.training or in_background(self._train)

    def _look(self) -> dict[str, Any]:
        ended, progress = self.training is not None and self.training.done(), read_progress(self.store)
        if self.training and ended and (error := self.training.exception()):
            if cause := hopeless(error):
                return {"done": True, "error": str(cause)}
            self.store.write(_ERROR_FILE, "".join(traceback.format_exception(error)).encode())
            raise error
        curve = validation_curve(progress, self.assignment.judged_by) if self.assignment.judged_by else {}
        # A resumed trial first reports the epochs that it already has.
        unreported = [epoch for epoch in curve if epoch > self.reported_epoch]
        result: dict[str, Any] = {}
        if progress.finished or ended:
            self.stop(wait=True)
            result, unreported = {"done": True}, unreported[-1:]
        if unreported:
            self.reported_epoch = unreported[0]
            result |= {"epoch": self.reported_epoch, "score": curve[self.reported_epoch]}
        return result

    def step(self) -> dict[str, Any]:
        """Any of `epoch` with `score`, `done` and `error`."""
        deadline = time.monotonic() + _SECONDS_BETWEEN_RESULTS
        while not (result := self._look()) and time.monotonic() < deadline:
            self._go_on()
            time.sleep(self.store.seconds_between_looks)
        return result

    def stop(self, wait: bool = False) -> None:
        """Workers that are in the middle of an epoch are not waited for, unless `wait` says so."""
        if self.training:
            self.permit.grant(self.granted_epoch, then_stop=True)
            if wait or self.reported_epoch >= self.granted_epoch:
                self.training.exception()
