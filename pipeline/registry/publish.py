"""Turns a package into a version, once, and gives the best version its alias."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from mlflow.entities import LoggedModel
from mlflow.models import Model

from pipeline.registry.decisions import Decision, crown, former_champions, history
from pipeline.registry.package import Package
from pipeline.registry.store import CHALLENGER, CHAMPION, Registry, unless_missing

_CONTENT_TAG = "lowlight.content"


@dataclass(frozen=True)
class Entry:
    """An evaluated model, ready to be registered."""

    model: str
    run_id: str
    package: Package
    description: str
    tags: dict[str, str]


def _upload(registry: Registry, entry: Entry, experiment: str) -> LoggedModel:
    """An upload that was cut short is found by its content and done again."""
    client, digest = registry.client, entry.package.digest
    # Outputs that came by `dvc pull` may name a run of another store.
    run_id = entry.run_id if unless_missing(lambda: client.get_run(entry.run_id)) else None
    found = client.search_logged_models([experiment], f"tags.`{_CONTENT_TAG}` = '{digest}'", max_results=1)
    name = entry.model.replace(".", "_")  # a logged model's name takes no dot
    logged = found[0] if found else client.create_logged_model(experiment, name, run_id, {_CONTENT_TAG: digest})
    if logged.status != "READY":
        with tempfile.TemporaryDirectory() as folder:
            entry.package.write(Path(folder), Model(run_id=run_id, model_id=logged.model_id))
            client.log_model_artifacts(logged.model_id, folder)
        client.finalize_logged_model(logged.model_id, "READY")
    return logged


def publish(registry: Registry, entry: Entry, experiment: str) -> tuple[int, bool]:
    """The entry's version, and whether it is new. A version appears only when all its files are stored."""
    tags = entry.tags | {_CONTENT_TAG: entry.package.digest}
    for number, version in registry.versions().items():
        if version.tags.get(_CONTENT_TAG) == entry.package.digest:
            registry.set_tags(version, tags)
            return number, False
    logged = _upload(registry, entry, experiment)
    if registry.model() is None:
        registry.client.create_registered_model(registry.name)
    version = registry.client.create_model_version(
        registry.name,
        logged.model_uri,
        logged.source_run_id or None,
        tags,
        description=entry.description,
        model_id=logged.model_id,
    )
    return int(version.version), True


def nominate(registry: Registry, best: int) -> str:
    """Make `best` the challenger, or the first champion. Returns what it now is, in words."""
    aliases = registry.aliases()
    if CHAMPION not in aliases:
        crown(registry, Decision("first", best))
        return "It is the first champion."
    if aliases[CHAMPION] == best:
        return "It is the champion."
    # Or a scheduled pipeline, which ends with the gate, would undo a rollback or a forced promotion.
    if best in former_champions(history(registry)):
        return f"It was the champion and has been replaced, so only `lowlight promote {best}` tests it again."
    if aliases.get(CHALLENGER) != best:
        registry.client.set_registered_model_alias(registry.name, CHALLENGER, str(best))
    return f"It is the challenger; `lowlight promote` tests it against the champion, version {aliases[CHAMPION]}."
