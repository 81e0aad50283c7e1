"""Trains a roster's trials. On one machine, Ray starts only if one of them needs training."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from pipeline.tuning.capacity import Capacity
from pipeline.tuning.roster import Roster
from pipeline.workspace import Workspace

log = logging.getLogger(__name__)


class Halving(NamedTuple):
    """ASHA: at `grace_epochs`, and at each `reduction` times that, only the best 1/`reduction` go on."""

    metric: str
    grace_epochs: int
    reduction: int
    most_epochs: int


def run_trials(
    workspace: Workspace,
    roster: Roster,
    count: int,
    capacity: Capacity,
    halving: Halving | None = None,
    seconds: float | None = None,
    each_second: Callable[[], None] = lambda: None,
) -> None:
    """Until `count` trials have ended or `seconds` have passed."""
    if roster.ready() is None or (seconds is not None and seconds <= 0):
        return
    shape = "{l_bar}{bar}| {n:.1f}/{total} [{elapsed}<{remaining}]"
    bar = tqdm(desc="trials", total=count, initial=len(roster.trials), bar_format=shape, disable=None, leave=False)

    def look() -> None:
        roster.follow()
        left = sum(1 - len(trial.progress.history) / trial.run.recipe.epochs for trial in roster.running.values())
        bar.update(len(roster.trials) - left - bar.n)
        each_second()

    try:
        with (
            bar,
            logging_redirect_tqdm([logging.getLogger("pipeline")]),
            capacity.site.running(capacity.at_once * capacity.workers) as site,
        ):
            from pipeline.tuning.ray_tune import tune_trials

            tune_trials(workspace, roster, replace(capacity, site=site), halving, seconds, look)
    except KeyboardInterrupt:
        log.info("Stopped. The same command continues each trial from its last finished epoch.")
        raise
    for trial_id in list(roster.running):
        roster.end(trial_id, cut_short=True)
