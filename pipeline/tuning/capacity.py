"""How trials share a machine or a cluster."""

from dataclasses import dataclass

from components.errors import UserError
from components.training.config import Auto
from pipeline.training.site import Resources, Site
from pipeline.tuning.config import TuneConfig

# A small network gains little from more threads than this.
_CORES_A_TRIAL = 8


@dataclass(frozen=True)
class Capacity:
    site: Site
    at_once: int
    workers: int  # of each trial
    seat: Resources  # of each worker

    @property
    def gpus_of_a_trial(self) -> int:
        return self.workers if self.site.gpus else 0

    @property
    def trial_resources(self) -> Resources:
        """A lone worker is the trial's own process. Several take their seats through Ray Train."""
        return self.seat if self.workers == 1 else {"memory": 1}  # Ray Tune refuses a trial that takes nothing


def share(site: Site, config: TuneConfig, workers: int | Auto) -> Capacity:
    """Trials side by side use GPUs better than workers do, so `auto` gives each trial one worker."""
    workers, gpus = 1 if isinstance(workers, str) else workers, site.gpus
    site.check_holds(workers)
    if gpus and workers > 1 and config.per_gpu > 1:
        raise UserError("Workers of one trial cannot share a GPU. Set tune.per_gpu or train.workers to 1.")
    seats: float = gpus * config.per_gpu or sum(
        max(1, node["CPU"] // _CORES_A_TRIAL) for node in site.nodes if node["CPU"]
    )
    fitting = max(1, int(seats) // workers)
    at_once = fitting if isinstance(config.at_once, str) else config.at_once
    if gpus and at_once > fitting:
        raise UserError(
            f"tune.at_once is {at_once}, and {gpus} GPU(s) hold {fitting} trial(s). Raise tune.per_gpu to share them."
        )
    return Capacity(site, at_once, workers, site.seat(at_once * workers, config.per_gpu))
