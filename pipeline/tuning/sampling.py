"""Optuna's choice of the next point. It keeps no state, so the trials so far are all that a resumed search needs."""

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState, create_trial

from pipeline.tuning.space import Point, Space, is_whole
from pipeline.tuning.trial import Trial

RANDOM_TRIALS = 8


def _distribution(key: str, space: Space) -> BaseDistribution:
    values = space[key]
    if isinstance(values, list):
        return CategoricalDistribution(range(len(values)))  # by position, since a choice may itself be a list
    if is_whole(key):
        return IntDistribution(int(values.low), int(values.high), values.log, int(values.step or 1))
    return FloatDistribution(values.low, values.high, values.log, values.step)


def propose(space: Space, trials: list[Trial], metric: str, seed: int) -> Point:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    distributions = {key: _distribution(key, space) for key in space}
    choices = {key: values for key, values in space.items() if isinstance(values, list)}
    own_seed = int(np.random.default_rng([seed, len(trials)]).integers(2**32))
    sampler = optuna.samplers.TPESampler(n_startup_trials=RANDOM_TRIALS, seed=own_seed)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for trial in trials:
        if trial.ended:
            drawn = trial.point | {key: values.index(trial.point[key]) for key, values in choices.items()}
            finished = trial.state == "finished"
            # Optuna ranks a pruned trial by how far it came, and ignores a failed one, which it would then try again.
            outcome = create_trial(
                state=TrialState.COMPLETE if finished else TrialState.PRUNED,
                value=trial.score(metric) if finished else None,
                intermediate_values=trial.curve(metric) if trial.state == "stopped" else {},
                params=drawn,
                distributions=distributions,
            )
            study.add_trial(outcome)
    drawn = study.ask(distributions).params
    return {key: choices[key][drawn[key]] if key in choices else drawn[key] for key in space}
