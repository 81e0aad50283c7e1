"""A declared search, checked against this workspace, as a source of trials."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import asdict

from components.errors import UserError
from pipeline.params import Params
from pipeline.training.plans import Plan, SplitData, check_inits, plan_training
from pipeline.tuning.ledger import Ledger
from pipeline.tuning.running import Halving
from pipeline.tuning.sampling import propose
from pipeline.tuning.space import Point, describe_point, grid, probes, read_space, resolve
from pipeline.tuning.trial import Trial
from pipeline.workspace import Workspace


class PlannedSearch:
    """Making one refuses every impossible value."""

    def __init__(self, workspace: Workspace, params: Params, name: str, data: SplitData, gpus_of_a_trial: int) -> None:
        self.workspace, self.params, self.data, self.gpus = workspace, params, data, gpus_of_a_trial
        self.name, self.search = params.tune.search(name)
        self.space, self.is_grid = read_space(self.name, self.search), self.search.method == "grid"
        points = grid(self.space) if self.is_grid else probes(self.space)
        self.checked = [(point, self.plan(point)) for point in {repr(point): point for point in points}.values()]
        self.count = len(self.checked) if self.is_grid else self.search.trials
        plans = [plan for _, plan in self.checked]
        for key in self.space.keys() & {"beta", "groups"}:
            if all(plan.request.architecture.upsampler != "dysample" for plan in plans):
                raise UserError(
                    f"tune.searches.{self.name}: {key} is a setting of DySample, which {plans[0].request.model} lacks."
                )
        check_inits(plans)

    def plan(self, point: Point) -> Plan:
        try:
            model, _, _, architecture, params = resolve(self.params, self.search, point)
            settings = model, architecture, params.train, params.augment.train
            return plan_training(self.workspace, self.data, *settings, seed=params.seed, gpus=self.gpus)
        except UserError as error:
            raise UserError(f"tune.searches.{self.name} cannot try {describe_point(point)}: {error}") from error

    @property
    def key(self) -> str:
        """The same key continues the same search. More trials or more time do not change it."""
        identities = [plan.request.identity for _, plan in self.checked]
        parts = [self.name, asdict(self.search) | {"trials": 0}, self.params.tune.metric, identities]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:12]

    @property
    def halving(self) -> Halving | None:
        if self.is_grid:
            return None
        epochs, grace = max(plan.request.recipe.epochs for _, plan in self.checked), self.search.grace_epochs
        grace = max(1, epochs // 10) if isinstance(grace, str) else grace
        return Halving(self.params.tune.metric, grace, self.search.reduction, epochs)

    def known_trials(self, ledger: Ledger) -> list[Trial]:
        """A grid tries its failed points again. Optuna has learnt from them, and moves on."""
        if self.is_grid:
            return [Trial(describe_point(point), plan, point) for point, plan in self.checked]
        return [Trial(label, self.plan(entry["point"]), **entry) for label, entry in ledger.entries.items()]

    def source(self, trials: list[Trial]) -> Iterator[Trial]:
        """The known trials, and then Optuna's new ones, which are added to the list."""
        # Those that have ended come first: the others are judged against them.
        yield from sorted(trials, key=lambda trial: not trial.ended)
        while len(trials) < self.count:
            point = propose(self.space, trials, self.params.tune.metric, self.params.seed)
            trials.append(Trial(f"#{len(trials) + 1} {describe_point(point)}", self.plan(point), point))
            yield trials[-1]
