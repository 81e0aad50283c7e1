"""`lowlight compare`: finds the versions and runs that are asked for."""

import json
import re
from dataclasses import asdict
from functools import partial
from itertools import islice

from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.entities.model_registry import ModelVersion

from components.errors import UserError
from pipeline.params import Params
from pipeline.registry.comparison_table import Row, describe, ranked
from pipeline.registry.decisions import LATEST_TAG
from pipeline.registry.figures import FIGURES
from pipeline.registry.store import (
    DATA_TAG,
    MODEL_TAG,
    Registry,
    all_pages,
    dataset_name,
    mlflow_errors,
    open_registry,
    unless_missing,
)
from pipeline.stage_files import read_field
from pipeline.workspace import Workspace

_EVALUATED = "metrics.`val/map50` >= 0"


def _run_row(run: Run) -> Row:
    figures = {key: run.data.metrics[key] for key in FIGURES if key in run.data.metrics}
    return Row(f"{run.info.run_name} ({run.info.run_id[:8]})", run.info.run_id, run.data.tags.get(DATA_TAG), figures)


def _version_row(version: ModelVersion, aliases: dict[str, int]) -> Row:
    number, tags = int(version.version), version.tags
    marks = [f"@{alias}" for alias in sorted(aliases) if aliases[alias] == number]
    name = " ".join(filter(None, [f"v{number}", tags.get(MODEL_TAG), *marks]))
    figures = {key: float(tags[key]) for key in FIGURES if key in tags}
    return Row(name, version.run_id or None, tags.get(DATA_TAG), figures, number, tags.get(LATEST_TAG))


def _newest_versions(registry: Registry, limit: int) -> list[Row]:
    versions, aliases = registry.versions(), registry.aliases()
    return [_version_row(versions[number], aliases) for number in {*sorted(versions)[-limit:], *aliases.values()}]


def _newest_runs(client: MlflowClient, dataset: str, limit: int) -> list[Row]:
    if (experiment := client.get_experiment_by_name(dataset)) is None:
        return []
    return list(
        map(_run_row, islice(all_pages(partial(client.search_runs, [experiment.experiment_id], _EVALUATED)), limit))
    )


def _named_runs(client: MlflowClient, name: str) -> list[Run]:
    """Matched here and not in MLflow's query language, which cannot quote every name."""
    if re.fullmatch("[0-9a-f]{32}", name):
        return [found] if (found := unless_missing(lambda: client.get_run(name))) else []
    experiments = [experiment.experiment_id for experiment in all_pages(client.search_experiments)]
    return [
        run
        for run in all_pages(partial(client.search_runs, experiments))
        if name == run.info.run_name or (len(name) >= 6 and run.info.run_id.startswith(name))
    ]


def _named(workspace: Workspace, registry: Registry, name: str) -> Row:
    if (number := registry.find(name)) is not None:
        return _version_row(registry.client.get_model_version(registry.name, str(number)), registry.aliases())
    trained = {path.parent.name.lower(): path for path in workspace.outputs.glob("*/run.json")}.get(name.lower())
    runs = _named_runs(registry.client, read_field(trained, "train", "run_id") if trained else name)
    if len(runs) > 1:
        raise UserError(
            f"{len(runs)} runs match {name!r}. Name one by id: {', '.join(r.info.run_id for r in runs[:5])}"
        )
    if not runs:
        raise UserError(
            f"{name!r} is neither a version of {registry.name} nor a run in this MLflow store. "
            "`lowlight compare` lists the versions, and `lowlight compare --runs` the runs."
        )
    return _run_row(runs[0])


def run(workspace: Workspace, params: Params, names: list[str], *, runs: bool, limit: int, as_json: bool) -> None:
    registry = open_registry(workspace, params.registry)
    with mlflow_errors():
        if names:
            rows = list({row.name: row for row in (_named(workspace, registry, name) for name in names)}.values())
        else:
            rows = [] if runs else _newest_versions(registry, limit)
            # Before anything is registered, the runs are all that there is to compare.
            if runs or (not rows and params.registry.follows_dataset):
                rows = _newest_runs(registry.client, dataset_name(workspace), limit)
    if not rows:
        raise UserError(f"There is no {'evaluated run' if runs else f'version of {registry.name}'}. Run `dvc repro`.")
    groups = ranked(rows, params.registry.metric)
    if as_json:
        print(json.dumps([asdict(row) for group in groups for row in group], indent=2, ensure_ascii=False))
    else:
        print(describe(groups, params.registry.metric))
