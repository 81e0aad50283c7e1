"""Runs a roster's trials under Ray Tune, which places them, restarts one that dies and stops those that lag."""

import gc
import logging
import os
import time
import uuid
from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search import Searcher

from components.errors import UserError
from pipeline.training.outages import when_storage_answers
from pipeline.training.seats import free_seats
from pipeline.tuning.attempt import Assignment, Attempt, cause_of_death
from pipeline.tuning.capacity import Capacity
from pipeline.tuning.roster import Roster
from pipeline.tuning.trial import Trial
from pipeline.workspace import Workspace

if TYPE_CHECKING:
    from pipeline.tuning.running import Halving

_TUNE_SETTINGS = {
    "RAY_AIR_NEW_OUTPUT": "0",  # the new output prints even when told to be silent
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # it would turn Ctrl-C into an ordinary end
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "86400",  # searches resume from their ledger, never from Tune's state
}
_RESTARTS = 1  # with no epoch between them
_SECONDS_TO_START = 120


class TrialProcess(tune.Trainable):
    def setup(self, config: dict[str, Any]) -> None:
        self.attempt = Attempt(config["assignment"])

    def step(self) -> dict[str, Any]:
        return self.attempt.step()

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.attempt.stop(wait=True)
        self.setup(new_config)
        gc.collect()
        return True

    def cleanup(self) -> None:
        self.attempt.stop()


def asha(halving: "Halving") -> ASHAScheduler:
    # By our own epoch: Tune's count of iterations starts again when a trial resumes.
    return ASHAScheduler(
        time_attr="epoch",
        metric="score",
        mode="max",
        max_t=halving.most_epochs,
        grace_period=min(halving.grace_epochs, halving.most_epochs),
        reduction_factor=halving.reduction,
        stop_last_trials=False,
    )


def remind(scheduler: Any, name: str, curve: dict[int, float]) -> None:
    """Tell the scheduler of a trial that it did not see, so that a resumed search is as strict as before."""
    stand_in = SimpleNamespace(trial_id=name)
    scheduler.on_trial_add(None, stand_in)
    for epoch, score in curve.items():
        scheduler.on_trial_result(None, stand_in, {"epoch": epoch, "score": score})


class _Feed(Searcher):
    def __init__(self, suggest: Callable[[str], Any]) -> None:
        super().__init__()
        self.next_config = suggest

    def suggest(self, trial_id: str) -> Any:
        return self.next_config(trial_id)

    def on_trial_complete(self, *_: Any, **__: Any) -> None:
        """`_Observer` hears of it, with the cause of a failure."""


class _Observer(tune.Callback):
    def __init__(self, roster: Roster, look: Callable[[], None], wait_seconds: float) -> None:
        self.roster, self.look, self.wait_seconds = roster, look, wait_seconds
        self.looked_at = self.busy_at = time.monotonic()
        self.epochs: dict[str, int] = {}

    def on_step_end(self, iteration: int, trials: Any, **_: Any) -> None:
        if (now := time.monotonic()) - self.looked_at < 1:
            return
        self.looked_at = now
        self.look()
        for trial in trials:
            if trial.status == "RUNNING" and (own := self.roster.running.get(trial.trial_id)):
                self.busy_at, epochs = now, len(own.progress.history)
                if epochs > self.epochs.setdefault(trial.trial_id, epochs):
                    # Tune counts a trial's failures for life, and spot nodes would use them up.
                    self.epochs[trial.trial_id], trial.run_metadata.num_failures = epochs, 0
        if now - self.busy_at > max(self.wait_seconds, _SECONDS_TO_START):
            raise UserError("There was no room for a trial within cluster.wait_minutes. The same command continues.")

    def on_trial_complete(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
        self.roster.end(trial.trial_id, trial.last_result.get("error", ""))

    def on_trial_error(self, iteration: int, trials: Any, trial: Any, **_: Any) -> None:
        store = self.roster.running[trial.trial_id].run.store
        when_storage_answers(lambda: free_seats(store), self.wait_seconds)
        self.roster.end(trial.trial_id, when_storage_answers(lambda: cause_of_death(store), self.wait_seconds))


def tune_trials(
    workspace: Workspace,
    roster: Roster,
    capacity: Capacity,
    halving: "Halving | None",
    seconds: float | None,
    look: Callable[[], None],
) -> None:
    os.environ.update(_TUNE_SETTINGS)
    for noisy in ("ray.tune", "ray.air", "ray.train"):
        logging.getLogger(noisy).setLevel(logging.CRITICAL)
    scheduler, metric = (asha(halving), halving.metric) if halving else (None, None)
    known: set[str] = set()

    def introduce(trial: Trial) -> None:
        if (name := trial.run.key) not in known:
            known.add(name)
            if metric and trial.ended:
                remind(scheduler, name, trial.curve(metric))

    def suggest(trial_id: str) -> Any:
        trial = roster.start(trial_id)
        for each in roster.trials:
            introduce(each)
        if trial is None:
            return None if roster.waiting else Searcher.FINISHED
        order = when_storage_answers(lambda: trial.plan.order(workspace, trial.run), capacity.site.wait_seconds)
        return {"assignment": Assignment(order, capacity, metric)}

    tune.run(
        TrialProcess,
        name=uuid.uuid4().hex,
        storage_path=capacity.site.bookkeeping,
        trial_dirname_creator=lambda trial: trial.trial_id,
        search_alg=_Feed(suggest),
        scheduler=scheduler,
        callbacks=[_Observer(roster, look, capacity.site.wait_seconds)],
        num_samples=-1,
        time_budget_s=seconds,
        resources_per_trial=tune.PlacementGroupFactory([dict(capacity.trial_resources)]),
        max_concurrent_trials=capacity.at_once,
        # Only the end of a process is sure to free a GPU's memory, compiled graphs included.
        reuse_actors=not capacity.site.gpus or capacity.workers > 1,
        max_failures=_RESTARTS,
        raise_on_failed_trial=False,
        verbose=0,
    )
