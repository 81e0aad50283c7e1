"""Reads what an earlier stage wrote. If it cannot be used, the message says which stage to run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from components.data.dataset import Dataset
from components.errors import UserError
from pipeline.data_hash import data_hash
from pipeline.workspace import Workspace, made_by


@contextmanager
def reading(path: Path, stage: str) -> Iterator[Path]:
    try:
        yield made_by(path, stage)
    except (ValueError, KeyError, TypeError, EOFError, BadZipFile) as error:
        raise UserError(f"{path} is damaged ({error!r}). Run `lowlight {stage}` to write it again.") from error


def read_field(path: Path, stage: str, key: str) -> Any:
    with reading(path, stage):
        return json.loads(path.read_bytes())[key]


def read_run(workspace: Workspace, name: str, train: Dataset, val: Dataset, *keys: str) -> dict[str, Any]:
    """These fields of a model's run.json, provided that it was trained on `train` and chosen on `val`."""
    run = {key: read_field(workspace.model(name).run, f"train {name}", key) for key in ("data_hash", *keys)}
    if run["data_hash"] != data_hash(train, val):
        raise UserError(
            f"{name} was trained on other data or another split, so it may have seen the images that are now held "
            f"out. Run `dvc repro`, or `lowlight train {name}`."
        )
    return run
