"""A search's results: the table of its trials, and its winner in the form that training takes."""

import io
import json
import shlex
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from ruamel.yaml import YAML

from components.evaluation.metric_names import METRIC_NAMES
from components.files import write_text
from components.studies.formats import markdown_table, write_csv
from pipeline.params import Params, assign, flattened, section_of
from pipeline.schema import parse_yaml
from pipeline.tuning.space import Resolved, describe_value
from pipeline.tuning.trial import Trial
from pipeline.workspace import Workspace

FORMAT_VERSION = 1
_MOST_IN_LEGEND = 10


def ranked(trials: list[Trial], metric: str) -> list[Trial]:
    """Finished ones first. A tie goes to the other metric, and then to the earlier trial."""

    def merit(trial: Trial) -> tuple[Any, ...]:
        return trial.state == "finished", *(trial.score(name) or 0 for name in (metric, *METRIC_NAMES))

    return sorted(trials, key=merit, reverse=True)


def describe_trials(trials: list[Trial]) -> str:
    rows = [
        [
            *map(describe_value, trial.point.values()),
            trial.state,
            f"{len(trial.progress.history)}/{trial.recipe.epochs}",
            *("" if (score := trial.score(name)) is None else f"{100 * score:.1f}" for name in METRIC_NAMES),
        ]
        for trial in trials
    ]
    header = [*trials[0].point, "state", "epochs", *(f"val {title}, %" for title in METRIC_NAMES.values())]
    return markdown_table(header, rows, escape=False)


def write_trials(folder: Path, trials: list[Trial], metric: str) -> None:
    rows = [
        {key: json.dumps(value) if isinstance(value, list) else value for key, value in trial.point.items()}
        | {"state": trial.state, "epochs": len(trial.progress.history), "kept_epoch": trial.kept_epoch}
        | {f"val_{name}": trial.score(name) for name in METRIC_NAMES}
        | {"init": trial.run.settings["init"], "run": trial.run.request.name, "error": trial.error}
        for trial in trials
    ]
    write_csv(folder / "trials.csv", rows)
    figure = Figure((9, 4.2), layout="constrained")
    axes = figure.subplots()
    for place, trial in enumerate(trials):
        curve = trial.curve(metric)
        style: dict[str, Any] = {"label": trial.label} if place < _MOST_IN_LEGEND else {"color": "0.75", "zorder": 1}
        axes.plot(list(curve), [100 * score for score in curve.values()], marker=".", **style)
    axes.set(xlabel="epoch", ylabel=f"validation {METRIC_NAMES[metric]}, %", ylim=(0, None))
    axes.locator_params(axis="x", integer=True)
    axes.grid(alpha=0.3)
    for text in figure.legend(loc="outside right upper", title="best first", fontsize=8, frameon=False).get_texts():
        text.set_parse_math(False)
    figure.savefig(folder / "trials.png", dpi=110)


def changes_for(params: Params, search: str, winner: Resolved) -> tuple[str, dict[str, Any]]:
    """The model to train, and the values of params.yaml, by dotted keys, that make it the winner."""
    if not winner.parts:
        return winner.model, winner.settings
    name = f"{winner.model[:31].replace('.', '-')}-{search}"
    own = {key.lower(): parts for key, parts in params.variants.items()}.get(winner.model.lower())
    return name, {
        f"variants.{name}": ({"base": winner.model} if own is None else own) | winner.parts,
        **winner.settings,
    }


def _dumped(yaml: YAML, values: Any) -> str:
    text = io.StringIO()
    yaml.width = 4096
    yaml.representer.add_representer(type(None), lambda own, _: own.represent_scalar("tag:yaml.org,2002:null", "null"))
    yaml.dump(values, text)
    return text.getvalue()


def write_best(path: Path, trial: Trial, model: str, changes: dict[str, Any]) -> None:
    overlay: dict[str, Any] = {"models": [model]}
    for key, value in changes.items():
        assign(overlay, key, value)
    best = {"format_version": FORMAT_VERSION, "val": {name: trial.score(name) for name in METRIC_NAMES}}
    write_text(path, _dumped(YAML(), best | {"init": trial.run.settings["init"], "params": overlay}))


def results_folder(workspace: Workspace, search: str) -> Path:
    return workspace.outputs / "_tune" / search


def apply_winner(workspace: Workspace, params: Params, search: str) -> tuple[str, list[str]]:
    """Edit params.yaml, keeping its comments. Returns the winner's name in `models`, and the shared keys it set."""
    overlay = parse_yaml((results_folder(workspace, search) / "best.yaml").read_bytes(), "best.yaml")["params"]
    [model], variants = overlay.pop("models"), overlay.pop("variants", {})
    yaml = YAML()
    yaml.preserve_quotes = True
    values = yaml.load(workspace.params) or {}
    for key, value in (flattened(overlay) | {f"variants.{name}": parts for name, parts in variants.items()}).items():
        assign(values, key, value)
    models = values.setdefault("models", list(params.models))
    if model.lower() not in map(str.lower, models):
        models.append(model)
    write_text(workspace.params, _dumped(yaml, values))
    return model, list(flattened(overlay))


def train_command(model: str, changes: dict[str, Any], overrides: list[str]) -> str:
    """Lighting ranges reach training through the files of `augment`, so that stage comes first if they change."""
    settings = [each for each in overrides if section_of(each) not in ("tune", "study")]
    settings += [f"{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in changes.items()]

    def command(words: str, assignments: list[str]) -> str:
        return " ".join([f"lowlight {words}", *(f"--set {shlex.quote(each)}" for each in assignments)])

    lighting = [each for each in settings if section_of(each) == "augment"]
    return " && ".join([command("augment", lighting)] * bool(lighting) + [command(f"train {model}", settings)])
