"""How trials share this machine."""

from dataclasses import dataclass

from components.errors import UserError
from components.training.config import Auto
from pipeline.tuning.config import TuneConfig

# A small network gains little from more threads than this.
_CORES_A_TRIAL = 8


@dataclass(frozen=True)
class Capacity:
    at_once: int
    workers: int  # of each trial
    cores: int  # of each trial
    gpus: int  # of the machine
    per_gpu: int

    @property
    def gpus_of_a_trial(self) -> int:
        return self.workers if self.gpus else 0

    @property
    def reserved_cpus(self) -> int:
        """Ray's CPUs only count processes. Each trial's own and its workers' are set aside, so that none starves."""
        return self.at_once * (1 + self.workers)

    @property
    def trial_resources(self) -> dict[str, float]:
        """Of the trial's own process. Several workers reserve their GPUs through Ray Train."""
        share = 10_000 // self.per_gpu / 10_000  # Ray counts in ten-thousandths
        return {"cpu": 1, "gpu": share if self.gpus and self.workers == 1 else 0}


def share_machine(config: TuneConfig, workers: int | Auto, cores: int, gpus: int) -> Capacity:
    """Trials side by side use GPUs better than workers do, so `auto` gives each trial one worker."""
    workers = 1 if isinstance(workers, str) else workers
    if workers > gpus > 0:
        raise UserError(f"train.workers is {workers}, and this machine has {gpus} GPU(s).")
    if gpus and workers > 1 and config.per_gpu > 1:
        raise UserError("Workers of one trial cannot share a GPU. Set tune.per_gpu or train.workers to 1.")
    fitting = gpus * config.per_gpu // workers if gpus else max(1, cores // (_CORES_A_TRIAL * workers))
    at_once = fitting if isinstance(config.at_once, str) else config.at_once
    if gpus and at_once > fitting:
        raise UserError(
            f"tune.at_once is {at_once}, and {gpus} GPU(s) hold {fitting} trial(s). Raise tune.per_gpu to share them."
        )
    return Capacity(at_once, workers, max(1, cores // at_once), gpus, config.per_gpu)
