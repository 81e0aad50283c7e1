"""The workspace of a command that Ray's job server runs, which has no git, no data and no folder that lasts."""

import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from components.errors import UserError
from components.training.store import RunStore
from pipeline.cluster.locked_data import LockedData, check_overrides, node_cache
from pipeline.cluster.storage import open_storage, results_of, storage_errors, storage_variables
from pipeline.params import Params, read_values
from pipeline.training.outages import when_storage_answers
from pipeline.training.site import Site, join_cluster
from pipeline.workspace import DataFolders, Workspace

log = logging.getLogger(__name__)


def check_shared(storage: str, site: Site) -> None:
    if "://" not in storage and len(site.nodes) > 1:
        raise UserError(
            f"The cluster has several nodes, and checkpoints would go to {storage}, a folder on one of them. "
            "Use a DVC remote or a cluster.storage on S3. If every node mounts the folder, write it as file://..."
        )


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """The first on this node that no living job holds, so that the next job clears what a killed one left."""
    for number in count():
        folder = node_cache() / "jobs" / str(number)
        try:
            held = FileLock(f"{folder}.lock").acquire(timeout=0)
        except Timeout:
            continue
        with held:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            try:
                yield folder
            finally:
                shutil.rmtree(folder, ignore_errors=True)
        return


def _keep(outputs: Path, results: RunStore) -> None:
    for path in filter(Path.is_file, outputs.rglob("*")):
        results.write(path.relative_to(outputs).as_posix(), path.read_bytes())


def _furnish(root: Path, uploaded: Path, folders: DataFolders) -> None:
    """Ray shares the uploaded folder between jobs, so nothing may be written into it."""
    (root / ".lowlight").mkdir()
    folders.decoded.mkdir(exist_ok=True)
    (root / ".lowlight" / "decoded").symlink_to(folders.decoded)
    (root / "data").symlink_to(folders.shards.parent)
    shutil.copyfile(uploaded / "params.yaml", root / "params.yaml")
    for path in uploaded.iterdir():
        if path.name != "outputs" and not (root / path.name).exists():
            (root / path.name).symlink_to(path)


@contextmanager
def job_workspace(
    uploaded: Workspace, params: Params, overrides: list[str], job: str
) -> Iterator[tuple[Workspace, Site]]:
    """What the block leaves in outputs/ is then copied to storage."""
    check_overrides(overrides)
    data = LockedData.of(uploaded.root, read_values(uploaded.params))
    if not os.environ.get("MLFLOW_TRACKING_URI"):
        raise UserError(
            "MLFLOW_TRACKING_URI is not set on the cluster's head, so the job's runs would be lost with it. "
            "A job does not inherit the variables of the shell that submits it."
        )
    storage = open_storage(uploaded.root, params.cluster)
    results = results_of(storage, job)
    site = join_cluster(storage_variables(), 60 * params.cluster.wait_minutes)
    check_shared(storage, site)
    with scratch_folder() as scratch:
        _furnish(scratch, uploaded.root, data.fetch())
        workspace = Workspace(scratch, storage, data.fetch)
        yield workspace, site
        with storage_errors(storage):
            when_storage_answers(partial(_keep, workspace.outputs, results), site.wait_seconds)
    log.info("The job's outputs are in %s", results.address)
