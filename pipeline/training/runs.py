"""A run's identity, and its folder: the same identity resumes, and another starts afresh."""

import hashlib
import json
import logging
import uuid
from dataclasses import asdict, dataclass, replace
from typing import Any

from components.errors import UserError
from components.training.checkpoints import Checkpoint, checkpoint_names, load_checkpoint, save_checkpoint
from components.training.progress import PROGRESS_FILE, Progress
from components.training.recipe import Recipe
from components.training.store import RunStore
from models.architecture import Architecture
from pipeline.code_hash import code_hash
from pipeline.environment import job_name
from pipeline.schema import suggestion
from pipeline.training.leases import holder_of

FORMAT_VERSION = 1
_RECORD = "run.json"
_PASSED_OVER = "passed-over"
_TRIAL = "_trial"  # no model can have this name
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Request:
    """What decides the weights. Workers, addresses and logging do not."""

    model: str
    architecture: Architecture
    recipe: Recipe
    classes: tuple[str, ...]
    data_hash: str
    batch_follows_hardware: bool
    is_trial: bool = False  # of a search or a study: one of many, which replaces no other run

    @property
    def identity(self) -> str:
        recipe = asdict(self.recipe) | ({"batch_size": "auto"} if self.batch_follows_hardware else {})
        parts = [asdict(self.architecture), recipe, self.data_hash, code_hash("components.training.loop")]
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:12]

    @property
    def name(self) -> str:
        return f"{_TRIAL if self.is_trial else self.model}-{self.identity}"


@dataclass(frozen=True)
class Run:
    request: Request
    recipe: Recipe  # the request's, but for the batch size that the run began with
    store: RunStore
    key: str  # finds the MLflow run; a fresh start gets a new one
    passed_over: tuple[str, ...]  # keys of unfinished runs that this one replaces

    @property
    def settings(self) -> dict[str, Any]:
        settings = asdict(self.recipe)
        return {"recipe": settings.pop("name"), **settings, "init": self.recipe.init or "scratch"}


def _folder(storage: str, name: str) -> RunStore:
    return RunStore(f"{storage}/{name}")


def read_progress(store: RunStore) -> Progress:
    stored = store.read_json(PROGRESS_FILE)
    return Progress.from_dict(stored) if stored else Progress()


def checked_checkpoint(store: RunStore) -> Checkpoint:
    """The newest, or an empty one. Mends a progress.json that a kill or a damaged file left at odds with it."""
    checkpoint = load_checkpoint(store) or Checkpoint(Progress(), {})
    if checkpoint.progress != read_progress(store):
        store.write_json(PROGRESS_FILE, asdict(checkpoint.progress))
    return checkpoint


def checked_progress(store: RunStore) -> Progress:
    return checked_checkpoint(store).progress


def _is_unfinished(store: RunStore) -> bool:
    return not read_progress(store).finished


def _pass_over(storage: str, request: Request, resume: str | None) -> list[str]:
    keys = []
    for name in RunStore(storage).names():
        store = _folder(storage, name)
        if name == request.name or name.rpartition("-")[0] != request.model or _PASSED_OVER in store.names():
            continue
        # In shared storage, it may be a colleague's that is training now.
        if (record := store.read_json(_RECORD)) and _is_unfinished(store) and not holder_of(storage, name):
            if name != resume and checkpoint_names(store):
                log.warning(
                    "Passing over the unfinished run %s, whose data, code or parameters differ. "
                    "`lowlight train %s --resume %s` continues it.",
                    *(name, request.model, name),
                )
            store.write(_PASSED_OVER, b"")
            keys.append(record["key"])
    return keys


def _adoptable(storage: str, name: str, request: Request) -> tuple[Checkpoint, int]:
    """Another run's newest checkpoint, fitted to the request's length, and its batch size."""
    names = RunStore(storage).names()
    if name not in names:
        raise UserError(f"There is no run {name} in {storage}. {suggestion(name, names) if names else ''}")
    source = _folder(storage, name)
    record, checkpoint = source.read_json(_RECORD), load_checkpoint(source)
    if not record or not checkpoint:
        raise UserError(f"The run {name} has no checkpoint to resume from.")
    wanted = _record(request, request.recipe.batch_size)
    for part in ("architecture", "classes", "recipe"):
        if record[part] != wanted[part]:
            raise UserError(f"The run {name} cannot continue with another {part}: {record[part]} -> {wanted[part]}")
    done = len(checkpoint.progress.history)
    # A run ends on a validated epoch, so one that has had none needs another.
    least = done if checkpoint.progress.best_epoch else done + 1
    if request.recipe.epochs < least:
        raise UserError(f"The run {name} has trained {done} epochs, so train.epochs must be at least {least}.")
    if record["data_hash"] != request.data_hash:
        # The model would have seen images that nothing records, and that may now be in the test split.
        raise UserError(f"The run {name} was trained on other images or labels, so it cannot continue on these.")
    checkpoint.progress.finished = done == request.recipe.epochs
    return checkpoint, record["batch_size"]


def _finished_twin(storage: str, request: Request) -> tuple[Checkpoint, int] | None:
    """The same training, done under another name: by a search, a study or the train stage."""
    for name in RunStore(storage).names():
        if name != request.name and name.endswith(f"-{request.identity}"):
            store = _folder(storage, name)
            record, checkpoint = store.read_json(_RECORD), None if _is_unfinished(store) else load_checkpoint(store)
            # A run that was resumed across an edit is not what its identity would have made.
            if record and not record.get("resumed") and checkpoint and checkpoint.progress.finished:
                return checkpoint, record["batch_size"]
    return None


def _record(request: Request, batch_size: int) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "key": uuid.uuid4().hex,
        "architecture": asdict(request.architecture),
        "classes": list(request.classes),
        "data_hash": request.data_hash,
        "recipe": request.recipe.name,
        "batch_size": batch_size,
    }


def open_run(storage: str, request: Request, *, fresh: bool = False, resume: str | None = None) -> Run:
    """`resume` names a run of another identity, whose checkpoint this one takes as its own."""
    store, batch_size, adopted = _folder(storage, request.name), request.recipe.batch_size, None
    record, job = store.read_json(_RECORD), job_name()
    if record and job and record.get("started_by") == job:
        fresh = False  # a RayJob's retry repeats the command, and must not start over again
    # The same command, repeated after a kill, must go on from its own checkpoints.
    if resume and resume not in (request.name, (record or {}).get("resumed")):
        adopted, batch_size = _adoptable(storage, resume, request)
    elif not fresh and not checkpoint_names(store) and (twin := _finished_twin(storage, request)):
        adopted, batch_size = twin
    passed_over = [] if request.is_trial else _pass_over(storage, request, resume)
    if record and (fresh or adopted):
        passed_over += [record["key"]] if _is_unfinished(store) else []
        record = None
    if record is None:
        for name in store.names() if fresh or adopted else []:
            store.remove(name)
        if adopted:
            save_checkpoint(store, adopted)
            store.write_json(PROGRESS_FILE, asdict(adopted.progress))
        record = _record(request, batch_size) | {"resumed": resume, "started_by": job if fresh else None}
        store.write_json(_RECORD, record)
    store.remove(_PASSED_OVER)
    return Run(request, replace(request.recipe, batch_size=record["batch_size"]), store, record["key"], (*passed_over,))
