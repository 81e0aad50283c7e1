"""A search or a study in MLflow: one parent run, with a child for each trial."""

from concurrent.futures import Future, ThreadPoolExecutor
from copy import copy
from pathlib import Path
from typing import Any, Self

from pipeline.training.recorder import Child, Record, Recorder
from pipeline.tuning.trial import Trial
from pipeline.workspace import Workspace

_STATUS = {"finished": "FINISHED", "stopped": "KILLED", "unfinished": "KILLED", "failed": "FAILED"}


class Family:
    """Writes from a thread, so that a slow or absent MLflow holds up no trial. What it missed is written at the end."""

    def __init__(
        self, workspace: Workspace, dataset: str, command: str, key: str, workers: int, values: dict[str, Any]
    ) -> None:
        self.workspace, self.command, self.workers = workspace, f"lowlight {command}", workers
        self.thread = ThreadPoolExecutor(1)
        tags = {"mlflow.source.name": self.command}
        self.parent = self.thread.submit(Record, workspace, dataset, key, command, tags, values)
        self.latest: Future[Any] = self.parent
        self.children: dict[str, Recorder] = {}
        self.open_trials: dict[str, Trial] = {}  # by run key

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.thread.shutdown()
        if kind and self.parent.exception() is None:
            for key in self.open_trials.keys() & self.children.keys():
                self.children[key].end_early(_STATUS[self.open_trials[key].state])
            self.parent.result().end_early("KILLED" if issubclass(kind, KeyboardInterrupt) else "FAILED")

    def update(self, trial: Trial) -> None:
        def write(before: Future[Any], snapshot: Trial) -> None:
            self.open_trials[snapshot.run.key] = snapshot
            before.result()  # after one failure, the rest would each wait through the same retries
            self._write(snapshot, close=snapshot.ended)

        self.latest = self.thread.submit(write, self.latest, copy(trial))

    def _write(self, trial: Trial, close: bool) -> None:
        key = trial.run.key
        if key not in self.children:
            child = Child(self.parent.result(), trial.label, self.command)
            self.children[key] = Recorder(self.workspace, trial.run, trial.plan.data, self.workers, child)
        recorder = self.children[key]
        recorder.log_epochs(trial.progress.history)
        if close:
            if not recorder.was_finished:
                outcome = ": ".join(filter(None, [trial.state, trial.error]))
                recorder.client.set_tag(recorder.run_id, "lowlight.outcome", outcome[:1000])
                recorder.client.set_terminated(recorder.run_id, _STATUS[trial.state])
            del self.open_trials[key]

    def finish(self, folder: Path, metrics: dict[str, float]) -> None:
        """Ends every run, and gives the parent the files in `folder`."""
        self.thread.shutdown()
        for trial in list(self.open_trials.values()):
            self._write(trial, close=True)
        parent = self.parent.result()
        for name, value in metrics.items():
            parent.client.log_metric(parent.run_id, name, value)
        parent.client.log_artifacts(parent.run_id, str(folder))
        parent.client.set_terminated(parent.run_id)
