"""Where checkpoints, searches and jobs' results are kept, when that is not the workspace."""

import json
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import fsspec.config
from botocore.exceptions import BotoCoreError, ClientError

from components.errors import UserError
from components.training.store import RunStore
from pipeline.cluster.config import ClusterConfig
from pipeline.cluster.remote import s3_options, shared_settings


@contextmanager
def storage_errors(address: str) -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError, OSError) as error:
        raise UserError(f"The storage {address} cannot be used: {error}") from error


def open_storage(root: Path, config: ClusterConfig) -> str:
    """The address, once a file has been written there. By default, a folder in the DVC remote."""
    if address := config.own_storage:
        address = address.rstrip("/") if "://" in address else str(root / Path(address).expanduser())
    else:
        address = f"{shared_settings(root)['url'].rstrip('/')}/lowlight"
        if address.startswith("s3://"):
            fsspec.config.conf["s3"] = s3_options(root)
    if "://" in address and not address.startswith(("s3://", "file://")):
        raise UserError(f"cluster.storage takes auto, an s3:// address or a folder, not {address!r}")
    with storage_errors(address):
        store, probe = RunStore(address), f"probe{uuid.uuid4().hex}"
        store.write(probe, b"")
        store.names()  # without the right to list, S3 reports a missing file as forbidden
        store.remove(probe)
    return address


def storage_variables() -> dict[str, str]:
    """What a job's other nodes need, besides their own credentials, to reach the storage."""
    return {"FSSPEC_S3": json.dumps(fsspec.config.conf.get("s3", {}))}


def results_of(storage: str, job: str) -> RunStore:
    """A copy of the job's outputs/ folder."""
    return RunStore(f"{storage}/jobs/{job}")
