"""How far a run has come: plain values that are stored with each checkpoint and shown to the user."""

from dataclasses import dataclass, field, replace
from typing import Any

PROGRESS_FILE = "progress.json"  # follows the checkpoints, so what it lists is never trained again


@dataclass(frozen=True)
class EpochRecord:
    epoch: int  # from 1
    loss_box: float
    loss_class: float
    loss_dfl: float
    learning_rate: float
    val_map50: float | None
    val_map50_95: float | None
    seconds: float  # validation included
    images_per_second: float  # of the training steps alone

    @property
    def fitness(self) -> float | None:
        """What the best checkpoint is chosen by."""
        if self.val_map50 is None or self.val_map50_95 is None:
            return None
        return 0.1 * self.val_map50 + 0.9 * self.val_map50_95


@dataclass
class Progress:
    history: list[EpochRecord] = field(default_factory=list)
    best_epoch: int = 0
    updates: int = 0
    finished: bool = False

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Progress":
        return replace(cls(**stored), history=[EpochRecord(**record) for record in stored["history"]])

    def add(self, record: EpochRecord) -> bool:
        """Whether the epoch is the best so far. A tie goes to the later one, which has trained longer."""
        self.history.append(record)
        best = self.history[self.best_epoch - 1].fitness if self.best_epoch else None
        if record.fitness is None or (best is not None and record.fitness < best):
            return False
        self.best_epoch = record.epoch
        return True

    def epochs_without_gain(self) -> int:
        scored = [(record.fitness, -record.epoch) for record in self.history if record.fitness is not None]
        return -scored[-1][1] + max(scored)[1] if scored else 0
