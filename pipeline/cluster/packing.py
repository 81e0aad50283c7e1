"""The folder that a job runs in. Only named files go in, so that no secret which lies in the workspace does."""

import hashlib
import io
import json
import logging
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from components.errors import UserError
from components.files import file_sha256
from components.training.store import RunStore
from pipeline.cluster.locked_data import DATA_STAGES, locked_stages
from pipeline.cluster.remote import push, shared_settings, write_dvc_config
from pipeline.cluster.storage import storage_errors
from pipeline.code_hash import CODE_ROOT, PACKAGES
from pipeline.params import read_values
from pipeline.workspace import Workspace

log = logging.getLogger(__name__)


def _files(folder: Path) -> list[Path]:
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())


def content_hash(folder: Path) -> str:
    listing = [(path.as_posix(), file_sha256(folder / path)) for path in _files(folder)]
    return hashlib.sha256(json.dumps(listing).encode()).hexdigest()


@contextmanager
def job_folder(workspace: Workspace) -> Iterator[Path]:
    """This code, the parameters, and the names of the data, which is pushed if the remote lacks it."""
    root = workspace.root
    remote, stages = shared_settings(root), locked_stages(root, read_values(workspace.params))
    log.info("Pushing any data that %s lacks", remote["url"])
    push(root, DATA_STAGES)
    with tempfile.TemporaryDirectory(prefix="lowlight-job-") as scratch:
        folder = Path(scratch)
        for package in PACKAGES:
            for pattern in ("**/*.py", "**/templates/*.*"):
                for path in (CODE_ROOT / package).glob(pattern):
                    (copy := folder / path.relative_to(CODE_ROOT)).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(path, copy)
        for name in ("params.yaml", "dvc.yaml"):
            shutil.copyfile(root / name, folder / name)
        # The later stages' entries change as models finish, which must not make this another job.
        (folder / "dvc.lock").write_text(json.dumps({"schema": "2.0", "stages": stages}, indent=2, sort_keys=True))
        write_dvc_config(folder, remote)
        yield folder


def upload(storage: str, folder: Path) -> str:
    """As the zip that a RayJob's `working_dir` takes. Returns its address."""
    if "://" not in storage:
        raise UserError(
            f"A RayJob's pods cannot read {storage}. Use a DVC remote or a cluster.storage on S3. "
            "If every pod mounts the folder, write it as file://..."
        )
    content, name = io.BytesIO(), f"{content_hash(folder)[:24]}.zip"
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in _files(folder):
            archive.write(folder / path, Path("workspace", path))
    with storage_errors(storage):
        RunStore(f"{storage}/packs").write(name, content.getvalue())
    return f"{storage}/packs/{name}"
