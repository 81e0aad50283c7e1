"""One training of a search or a study, as its driver sees it."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from components.training.progress import Progress
from components.training.recipe import Recipe
from pipeline.training.plans import Plan
from pipeline.training.runs import Run, checked_progress, open_run

State = Literal["unfinished", "finished", "stopped", "failed"]


def validation_curve(progress: Progress, metric: str) -> dict[int, float]:
    """By epoch."""
    scores = {record.epoch: getattr(record, f"val_{metric}") for record in progress.history}
    return {epoch: score for epoch, score in scores.items() if score is not None}


@dataclass(eq=False)
class Trial:
    label: str
    plan: Plan
    point: dict[str, Any] = field(default_factory=dict)
    state: State = "unfinished"
    error: str = ""
    progress: Progress = field(default_factory=Progress)
    run: Run = field(init=False, repr=False)

    def open(self, storage: str) -> None:
        self.run = open_run(storage, replace(self.plan.request, is_trial=True))
        self.progress = checked_progress(self.run.store)
        if self.progress.finished:
            self.state, self.error = "finished", ""
        elif self.state == "finished":
            self.state = "unfinished"  # its checkpoint is gone

    @property
    def recipe(self) -> Recipe:
        """A run that began on other hardware keeps its own batch size."""
        return self.run.recipe if hasattr(self, "run") else self.plan.request.recipe

    @property
    def ended(self) -> bool:
        return self.state != "unfinished"

    @property
    def kept_epoch(self) -> int:
        """Whose weights would be shipped; 0 before the first validation."""
        validated = validation_curve(self.progress, "map50")
        return self.progress.best_epoch if self.plan.config.keep == "best" else max(validated, default=0)

    def curve(self, metric: str) -> dict[int, float]:
        return validation_curve(self.progress, metric)

    def score(self, metric: str) -> float | None:
        return self.curve(metric).get(self.kept_epoch)
