"""A search or a study in MLflow: one parent run, with a child for each trial."""

from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any, Self

from pipeline import tracking
from pipeline.training.recorder import Child, Record, Recorder
from pipeline.tuning.capacity import Capacity
from pipeline.tuning.trial import Trial
from pipeline.workspace import Workspace

_STATUS = {"finished": "FINISHED", "stopped": "KILLED", "unfinished": "KILLED", "failed": "FAILED"}


class Family:
    """Writes from a thread, so that a slow or absent MLflow holds up no trial. Each write makes up for failed ones."""

    def __init__(
        self, workspace: Workspace, dataset: str, command: str, key: str, capacity: Capacity, values: dict[str, Any]
    ) -> None:
        self.workspace, self.command, self.capacity = workspace, f"lowlight {command}", capacity
        self.open_parent = partial(
            Record, workspace, dataset, key, command, {"mlflow.source.name": self.command}, values
        )
        self.parent: Record | None = None
        self.children: dict[str, Recorder] = {}
        self.latest: dict[str, Trial] = {}  # by run key, as the next two are
        self.written: dict[str, Trial] = {}
        self.thread = ThreadPoolExecutor(1)
        self.writing = self.thread.submit(self._catch_up)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.thread.shutdown()
        if kind and self.parent:
            for key, child in self.children.items():
                child.end_early(_STATUS[self.latest[key].state])
            self.parent.end_early("KILLED" if issubclass(kind, KeyboardInterrupt) else "FAILED")

    def update(self, trial: Trial) -> None:
        self.latest[trial.run.key] = copy(trial)
        if self.writing.done() or self.writing.running():  # else one is queued, and will see this
            self.writing = self.thread.submit(self._catch_up)

    def _catch_up(self, closing: bool = False) -> Record:
        self.parent = self.parent or self.open_parent()
        for key, trial in list(self.latest.items()):
            if self.written.get(key) is not trial or (closing and not trial.ended):
                self._write(self.parent, trial, close=closing or trial.ended)
                self.written[key] = trial
        return self.parent

    def _write(self, parent: Record, trial: Trial, close: bool) -> None:
        key = trial.run.key
        if key not in self.children:
            child = Child(parent, trial.label, self.command)
            self.children[key] = Recorder(self.workspace, trial.run, trial.plan.data, self.capacity.workers, child)
        recorder = self.children[key]
        recorder.log_epochs(trial.progress.history)
        if close and not recorder.was_finished:
            outcome = ": ".join(filter(None, [trial.state, trial.error]))
            recorder.client.set_tag(recorder.run_id, "lowlight.outcome", outcome[:1000])
            recorder.client.set_terminated(recorder.run_id, _STATUS[trial.state])

    def finish(self, folder: Path, metrics: dict[str, float]) -> None:
        """Ends every run, and gives the parent the files in `folder`."""

        def record() -> None:
            parent = self._catch_up(closing=True)
            for name, value in metrics.items():
                parent.client.log_metric(parent.run_id, name, value)
            parent.client.log_artifacts(parent.run_id, str(folder))
            parent.client.set_terminated(parent.run_id)

        self.thread.shutdown()
        tracking.when_reachable(record, self.capacity.site.wait_seconds, "The trials have ended, and are stored")
