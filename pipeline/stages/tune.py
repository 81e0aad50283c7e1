"""The tune stage: runs one search to its end, or to the end of its time, and writes its winner."""

import logging
from collections.abc import Sequence

from components.errors import UserError
from components.evaluation.metric_names import METRIC_NAMES
from components.files import replacing_folder
from components.training.store import RunStore
from pipeline.params import Params
from pipeline.training.leases import sole_driver
from pipeline.training.plans import open_data
from pipeline.training.site import Site
from pipeline.tuning import winner
from pipeline.tuning.capacity import Capacity, share
from pipeline.tuning.family import Family
from pipeline.tuning.ledger import Ledger
from pipeline.tuning.roster import Roster
from pipeline.tuning.running import run_trials
from pipeline.tuning.search import PlannedSearch
from pipeline.tuning.space import describe_point, resolve
from pipeline.tuning.trial import Trial
from pipeline.workspace import Workspace

log = logging.getLogger(__name__)


def _train(workspace: Workspace, search: PlannedSearch, capacity: Capacity, family: Family) -> tuple[list[Trial], str]:
    """The trials, best first, and a remark if the time ran out."""
    config, wait_seconds = search.params.tune, capacity.site.wait_seconds
    ledger = Ledger(RunStore(workspace.searches), f"{search.name}-{search.key}.json", wait_seconds)

    def on_change(trial: Trial) -> None:
        ledger.note(trial)
        family.update(trial)

    trials = search.known_trials(ledger)
    roster = Roster(search.source(trials), workspace.runs, on_change, wait_seconds)
    seconds = None if config.hours is None else 3600 * config.hours - ledger.seconds
    run_trials(workspace, roster, search.count, capacity, search.halving, seconds, ledger.keep_time)
    ledger.save()
    begun = [trial for trial in trials if trial.label in ledger.entries]
    for trial in set(begun) - set(roster.trials):
        trial.open(roster.storage)  # begun earlier, and not reached this time
    ended = sum(trial.ended for trial in begun)
    remark = (
        f"The time budget (tune.hours: {config.hours}) ran out when {ended} of {search.count} trials had ended. "
        "Raise it, and the same command continues."
    )
    return winner.ranked(begun, config.metric), remark if ended < search.count else ""


def run(workspace: Workspace, site: Site, params: Params, name: str, overrides: Sequence[str] = ()) -> None:
    capacity = share(site, params.tune, params.train.workers)
    data, metric = open_data(workspace, params.data.split), params.tune.metric
    search = PlannedSearch(workspace, params, name, data, capacity.gpus_of_a_trial)
    name, folder = search.name, winner.results_folder(workspace, search.name)
    log.info(
        "%s: %d trials (%s), %d at once with %d worker(s) each, chosen by validation %s",
        *(name, search.count, search.search.method, capacity.at_once, capacity.workers, METRIC_NAMES[metric]),
    )
    values = {"search": name, "method": search.search.method, "metric": metric, "space": str(search.search.space)}
    with (
        sole_driver(workspace, "_trials", "running a search or a study"),
        Family(workspace, data.train.name, f"tune {name}", search.key, capacity, values) as family,
    ):
        trials, remark = _train(workspace, search, capacity, family)
        if not trials or trials[0].state != "finished":
            cause = remark or next((f"{trial.label}: {trial.error}" for trial in trials if trial.error), "")
            raise UserError(f"No trial of {name} finished, so there is no winner. {cause}")
        best = trials[0]
        model, changes = winner.changes_for(params, name, resolve(params, search.search, best.point))
        with replacing_folder(folder) as scratch:
            winner.write_trials(scratch, trials, metric)
            winner.write_best(scratch / "best.yaml", best, model, changes)

        print(winner.describe_trials(trials))
        print(
            f"Best on validation {METRIC_NAMES[metric]}, from {best.run.settings['init']}: {describe_point(best.point)}"
        )
        if tied := [
            each for each in trials[1:] if each.state == "finished" and each.score(metric) == best.score(metric)
        ]:
            print(f"{len(tied)} other trial(s) scored the same, so the search does not tell them apart.")
        if remark:
            print(remark)
        print(f"The results are in {folder.relative_to(workspace.root)}.")
        print("This writes the winner's model from its finished run:")
        print(f"  {winner.train_command(model, changes, list(overrides))}")
        family.finish(folder, {f"best/val_{each}": best.score(each) or 0.0 for each in METRIC_NAMES})
