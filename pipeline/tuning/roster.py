"""Which trials need training, and how each has fared. It knows nothing of Ray."""

import logging
from collections.abc import Callable, Iterator
from functools import partial

from components.training.progress import Progress
from pipeline.training.monitor import describe
from pipeline.training.outages import when_storage_answers
from pipeline.training.runs import checked_progress, read_progress
from pipeline.tuning.trial import Trial

log = logging.getLogger(__name__)


class Roster:
    """Takes a trial from `source` only when there is room for it, so that a sampler knows every result so far."""

    def __init__(
        self, source: Iterator[Trial], storage: str, on_change: Callable[[Trial], None], wait_seconds: float = 0
    ) -> None:
        self.source, self.storage, self.on_change, self.wait_seconds = source, storage, on_change, wait_seconds
        self.trials: list[Trial] = []
        self.running: dict[str, Trial] = {}  # by Ray Tune's id
        self.waiting: Trial | None = None
        self._by_identity: dict[str, Trial] = {}

    def ready(self) -> Trial | None:
        """The next trial to train. None if there are no more, or if the one in `waiting` waits for its twin."""
        while trial := self.waiting or next(self.source, None):
            is_new, self.waiting = self.waiting is None, trial
            twin = self._by_identity.setdefault(trial.plan.request.identity, trial)
            if twin is not trial:
                if not twin.ended:
                    return None
                trial.run, trial.progress, trial.state, trial.error = twin.run, twin.progress, twin.state, twin.error
            elif is_new:
                when_storage_answers(partial(trial.open, self.storage), self.wait_seconds)
            if not trial.ended:
                return trial
            log.info("%s: %s", trial.label, "already trained" if trial.state == "finished" else f"{trial.state} before")
            self._admit(trial)
        return None

    def _admit(self, trial: Trial) -> None:
        self.trials.append(trial)
        self.waiting = None
        self.on_change(trial)

    def start(self, trial_id: str) -> Trial | None:
        if trial := self.ready():
            done = len(trial.progress.history)
            log.info("%s: %s", trial.label, f"resuming after epoch {done}" if done else "starting")
            self.running[trial_id] = trial
            self._admit(trial)
        return trial

    def _advance(self, trial: Trial, progress: Progress) -> None:
        for record in progress.history[len(trial.progress.history) :]:
            if record.val_map50 is not None:
                log.info("%s: %s", trial.label, describe(record, trial.run.recipe.epochs))
        trial.progress = progress

    def follow(self) -> None:
        for trial in self.running.values():
            progress = when_storage_answers(partial(read_progress, trial.run.store), self.wait_seconds)
            if len(progress.history) > len(trial.progress.history):
                self._advance(trial, progress)
                self.on_change(trial)

    def end(self, trial_id: str, error: str = "", cut_short: bool = False) -> None:
        """`cut_short` leaves the trial to be continued another time."""
        trial = self.running.pop(trial_id)
        self._advance(trial, when_storage_answers(partial(checked_progress, trial.run.store), self.wait_seconds))
        if trial.progress.finished:
            trial.state = "finished"
        elif error:
            trial.state, trial.error = "failed", error
            log.warning("%s: failed. %s", trial.label, error)
        elif not cut_short:
            trial.state = "stopped"
            log.info("%s: stopped early, behind the others at epoch %d", trial.label, len(trial.progress.history))
        self.on_change(trial)
