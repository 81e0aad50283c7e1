"""Follows a run through its store, wherever its workers are: shows its progress and passes it on to MLflow."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, Self

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from components.training.journal import STATUS_FILE
from components.training.progress import EpochRecord
from pipeline.training.recorder import Recorder
from pipeline.training.runs import Run, read_progress

_SECONDS_BETWEEN_LOOKS = 1.0
_SECONDS_BETWEEN_SYSTEM_METRICS = 15
_SECONDS_BEFORE_ESTIMATE = 15
log = logging.getLogger(__name__)


def in_background(function: Callable[[], Any]) -> Future[Any]:
    """On a thread that does not hold up the program's exit, as a pool's would after Ctrl-C."""
    future: Future[Any] = Future()

    def call() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=call, daemon=True).start()
    return future


def describe(record: EpochRecord, epochs: int) -> str:
    line = f"epoch {record.epoch}/{epochs}  box {record.loss_box:.3f}  class {record.loss_class:.3f}"
    line += f"  dfl {record.loss_dfl:.3f}  {record.images_per_second:.1f} images/s"
    if record.val_map50 is not None:
        line += f"  val mAP50 {record.val_map50:.1%}  mAP50-95 {record.val_map50_95:.1%}"
    return line


class Monitor:
    def __init__(
        self, run: Run, recorder: Callable[[], Recorder], history: list[EpochRecord], steps_per_epoch: int
    ) -> None:
        self.run, self.recorder, self.history, self.steps_per_epoch = run, recorder, history, steps_per_epoch
        self.stopped = threading.Event()
        self.first_step: tuple[int, float] | None = None
        self.estimated = False
        self.logging: Future[None] | None = None
        self.logged_at = time.monotonic()
        self.logged_epochs, self.mlflow_failed = 0, False
        self.status: dict[str, Any] = {}
        self.untold = {"decoding images", "fitting the enhancer"}  # they take minutes, and end no epoch

    def __enter__(self) -> Self:
        self.watching = in_background(self._watch)
        return self

    def __exit__(self, *_: object) -> None:
        self.stopped.set()
        self.watching.result()
        if self.logging:
            self.logging.exception()  # waits; what it failed to log is logged by the stage at its end

    def _watch(self) -> None:
        total, done = (epochs * self.steps_per_epoch for epochs in (self.run.recipe.epochs, len(self.history)))
        bar = tqdm(
            desc=f"{self.run.request.model}: starting",
            total=total,
            initial=done,
            unit="step",
            disable=None,
            leave=False,
            smoothing=0.05,
        )
        if bar.disable:  # as in a job's log
            log.info("%s: starting", self.run.request.model)
        with bar, logging_redirect_tqdm([logging.getLogger("pipeline")]):
            while not self.stopped.wait(_SECONDS_BETWEEN_LOOKS):
                self._look(bar)
            self._look(bar)

    def _look(self, bar: tqdm) -> None:
        try:
            status, history = self.run.store.read_json(STATUS_FILE), read_progress(self.run.store).history
        except Exception:  # storage that stays away stops the workers, and is reported then
            return
        if status:
            self.status = self.status | status
            bar.set_description(f"{self.run.request.model}: {status['activity']}", refresh=False)
            if bar.disable and status["activity"] in self.untold:
                self.untold.remove(status["activity"])
                log.info("%s: %s", self.run.request.model, status["activity"])
            if "losses" in status:
                bar.set_postfix(status["losses"], refresh=False)
                self._estimate(status["step"], status["time"])
            bar.update(status.get("step", bar.n) - bar.n)
        for record in history[len(self.history) :]:
            log.info("%s: %s", self.run.request.model, describe(record, self.run.recipe.epochs))
            self.history = [*self.history, record]
        # A slow or absent MLflow holds up neither training nor the display.
        if self.logging is None or self.logging.done():
            error = self.logging and self.logging.exception()
            if error and not self.mlflow_failed:
                log.warning("%s: training goes on, and MLflow will catch up. %.300s", self.run.request.model, error)
            self.mlflow_failed, self.logging = bool(error), in_background(self._log)

    def _log(self) -> None:
        history = self.history
        if len(history) > self.logged_epochs:
            self.recorder().log_epochs(history)
            self.logged_epochs = len(history)
        if "system" in self.status and time.monotonic() - self.logged_at > _SECONDS_BETWEEN_SYSTEM_METRICS:
            self.recorder().log_system(self.status["system"], self.status["step"])
            self.logged_at = time.monotonic()

    def _estimate(self, step: int, now: float) -> None:
        """Say once how long the rest will take, from the first steps and the image sizes still to come."""
        self.first_step = self.first_step or (step, now)
        steps, seconds = step - self.first_step[0], now - self.first_step[1]
        if self.estimated or seconds < _SECONDS_BEFORE_ESTIMATE or steps < 2:
            return
        self.estimated, recipe = True, self.run.recipe
        areas = [recipe.image_size_at(epoch) ** 2 for epoch in range((step - 1) // self.steps_per_epoch, recipe.epochs)]
        steps_left = sum(areas) / areas[0] * self.steps_per_epoch - step % self.steps_per_epoch
        minutes = steps_left * seconds / steps / 60
        duration = f"{minutes / 60:.1f} hours" if minutes > 90 else f"{max(minutes, 1):.0f} min"
        log.info("%s: about %s to go at this speed, plus validation", self.run.request.model, duration)
