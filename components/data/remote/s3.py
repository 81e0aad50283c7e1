"""Downloads one object, or all under a prefix, with the usual AWS credentials and AWS_ENDPOINT_URL."""

import posixpath
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from components.data.paths import ARCHIVE_SUFFIX, is_hidden, parts_of
from components.data.remote.transfer import (
    CHUNK_BYTES,
    byte_progress,
    forget_checksum,
    keep_only,
    locked,
    resume,
    short_hash,
    verify,
)
from components.errors import UserError

_THREADS = 8


class _Object(NamedTuple):
    key: str
    etag: str
    size: int


@contextmanager
def _connected(url: str) -> Iterator[Any]:
    try:
        yield boto3.Session().client("s3", config=Config(connect_timeout=10, retries={"mode": "standard"}))
    except (BotoCoreError, ClientError, EOFError, ValueError) as error:
        raise UserError(f"{url} cannot be read: {error}") from error


def _split(url: str) -> tuple[str, str]:
    bucket, _, key = url[len("s3://") :].partition("/")
    return bucket, key


def _list(client: Any, url: str) -> dict[str, _Object]:
    """By name within the source."""
    bucket, key = _split(url)
    if ARCHIVE_SUFFIX.search(key):
        head = client.head_object(Bucket=bucket, Key=key)  # needs no right to list
        return {posixpath.basename(key): _Object(key, head["ETag"], head["ContentLength"])}
    prefix = f"{key.rstrip('/')}/" if key else ""
    objects = {}
    for page in client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix):
        for item in page.get("Contents", []):
            parts = parts_of(item["Key"][len(prefix) :])
            if parts and not item["Key"].endswith("/") and not any(map(is_hidden, parts)):
                objects["/".join(parts)] = _Object(item["Key"], item["ETag"], item["Size"])
    if not objects:
        raise UserError(f"{url} is not an archive, and there is nothing under it.")
    return objects


def current_version(url: str) -> str:
    with _connected(url) as client:
        return short_hash(repr(sorted(_list(client, url).values())))


def _download(client: Any, bucket: str, advance: Callable[[int], object], item: _Object, path: Path) -> None:
    def open_at(offset: int) -> tuple[int, Iterable[bytes]]:
        part = {"Range": f"bytes={offset}-"} if offset else {}
        body = client.get_object(Bucket=bucket, Key=item.key, IfMatch=item.etag, **part)["Body"]
        return offset, body.iter_chunks(CHUNK_BYTES)

    if path.exists():
        advance(item.size)
    else:
        forget_checksum(path)
        resume(path, item.size, open_at, advance)
    if ARCHIVE_SUFFIX.search(item.key):
        verify(path)


def fetch(url: str, downloads: Path) -> dict[str, Path]:
    """Local copies by name. Only objects that are new or changed are transferred."""
    folder = downloads / short_hash(url)
    with locked(folder), _connected(url) as client:
        objects = _list(client, url)
        paths = {name: folder / short_hash(repr(item)) for name, item in objects.items()}
        total = sum(item.size for item in objects.values())
        with byte_progress(url, total) as progress, ThreadPoolExecutor(_THREADS) as pool:
            list(
                pool.map(partial(_download, client, _split(url)[0], progress.update), objects.values(), paths.values())
            )
        keep_only(folder, paths.values())
    return paths
