"""Writes that leave either the old content or the new, whenever the process dies."""

import hashlib
import json
import os
import shutil
import socket
import time
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

_SCRATCH = f".partial-{zlib.crc32(socket.gethostname().encode()):08x}"
_UNUSED_DAYS_KEPT = 14


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def remove_unused(entries: Iterable[Path]) -> None:
    """Drop those files or folders of a cache that nobody has touched for two weeks."""
    for path in entries:
        if path.stat().st_mtime < time.time() - _UNUSED_DAYS_KEPT * 86400:
            _remove(path)


@cache
def _sweep(folder: Path) -> None:
    """Remove what this machine's killed processes left half-written, which can be gigabytes."""
    for path in folder.glob(f"{_SCRATCH}-[0-9]*-*"):
        import psutil  # only now, since a cold `predict` writes through this module too

        if not psutil.pid_exists(int(path.name.split("-")[2])):
            _remove(path)


def _scratch_beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    _sweep(path.parent)
    # The suffix stays last, because writers such as OpenCV choose the format by it.
    return path.with_name(f"{_SCRATCH}-{os.getpid()}-{uuid.uuid4().hex[:8]}{path.suffix}")


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which becomes `path` if the block ends well."""
    scratch = _scratch_beside(path)
    try:
        yield scratch
        _flush(scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def replacing_folder(path: Path) -> Iterator[Path]:
    """Yield an empty scratch folder, which becomes `path` if the block ends well."""
    scratch, retired = _scratch_beside(path), _scratch_beside(path)
    scratch.mkdir()
    try:
        yield scratch
        for file in scratch.rglob("*"):
            if file.is_file():
                _flush(file)
        if path.exists():
            path.replace(retired)
        scratch.replace(path)
    finally:
        _remove(scratch)
        _remove(retired)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: Any, indent: int | None = 2) -> None:
    write_text(path, json.dumps(value, indent=indent, ensure_ascii=False, allow_nan=False) + "\n")


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
