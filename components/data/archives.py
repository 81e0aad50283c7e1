"""Reads zip and tar archives without creating a file for any member, so that none can land anywhere."""

import errno
import lzma
import os
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Lock

from tqdm import tqdm

from components.data import limits
from components.data.paths import is_hidden, parts_of
from components.data.problems import Kind, Problems
from components.errors import UserError

_DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, ValueError, OverflowError)


@dataclass(frozen=True, slots=True)
class Member:
    size: int
    read: Callable[[], bytes]  # safe to call from several threads


@contextmanager
def _reporting_damage(archive: Path) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise UserError(f"{archive} cannot be read ({error}). Unpack it yourself, and name the folder.") from error
    except (*_DAMAGE, OSError) as error:
        # Damage shows as an OSError without a number (gzip, bz2) or as a wild seek (zip). A full disk is neither.
        if getattr(error, "errno", None) not in (None, errno.EINVAL):
            raise
        raise UserError(f"{archive} is damaged or incomplete ({error}). Fetch or pack it again.") from error


def _check_size(archive: Path, packed: int, unpacked: int, members: int) -> None:
    if members > limits.ARCHIVE_MEMBERS:
        raise UserError(f"{archive} has more than the limit of {limits.ARCHIVE_MEMBERS:,} members.")
    limit = min(limits.UNPACKED_BYTES, max(limits.EXPANSION_FROM_BYTES, limits.EXPANSION * packed))
    if unpacked > limit:
        raise UserError(
            f"{archive} unpacks to {limits.spelled(unpacked)} or more, and the limit for an archive of "
            f"{limits.spelled(packed)} is {limits.spelled(limit)}. If it is sound, unpack it and name the folder."
        )


def _member_name(archive: Path, stored: str) -> str | None:
    """None for a hidden file."""
    parts = parts_of(stored)
    if ".." in parts or stored.startswith(("/", "\\")) or stored[1:3] in (":/", ":\\"):
        raise UserError(f"{archive} is refused: its member {stored!r} points outside the archive.")
    return None if not parts or any(map(is_hidden, parts)) else "/".join(parts)


def _read_zip_member(archive: Path, opened: zipfile.ZipFile, lock: Lock, info: zipfile.ZipInfo) -> bytes:
    # Some releases of zipfile lose their place when several threads read.
    with lock, _reporting_damage(archive), opened.open(info) as member:
        return member.read(info.file_size + 1)  # bounded, whatever the member really unpacks to


def _zip_members(archive: Path, stack: ExitStack) -> Iterator[tuple[str, Member | None]]:
    try:
        # macOS writes UTF-8 names without saying so.
        opened = zipfile.ZipFile(archive, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        opened = zipfile.ZipFile(archive)
    infos = stack.enter_context(opened).infolist()
    _check_size(archive, archive.stat().st_size, sum(info.file_size for info in infos), len(infos))
    read = partial(_read_zip_member, archive, opened, Lock())
    for info in infos:
        if (name := _member_name(archive, info.filename)) and not info.filename.endswith(("/", "\\")):
            is_link = info.external_attr >> 28 == 0o12
            yield name, None if is_link else Member(info.file_size, partial(read, info))


def _tar_members(archive: Path, stack: ExitStack, scratch: Path | None) -> Iterator[tuple[str, Member | None]]:
    """A compressed tar has no random access, so its members are copied end to end into one nameless file."""
    spool = stack.enter_context(tempfile.TemporaryFile(dir=scratch))  # noqa: SIM115
    members: dict[str, Member] = {}
    packed, unpacked = archive.stat().st_size, 0
    with tarfile.open(archive) as opened:
        for count, info in enumerate(tqdm(opened, f"Unpacking {archive.name}", unit=" files", disable=None), 1):
            unpacked += info.size + tarfile.BLOCKSIZE
            _check_size(archive, packed, unpacked, count)
            if not (name := _member_name(archive, info.name)) or info.isdir():
                continue
            if info.isfile() and (content := opened.extractfile(info)):
                members[name] = Member(info.size, partial(os.pread, spool.fileno(), info.size, spool.tell()))
                shutil.copyfileobj(content, spool)
            yield name, members.get("/".join(parts_of(info.linkname)) if info.islnk() else name)
        # tarfile takes a cut between members for the end, and leaves gzip's closing checksum unread.
        assert opened.fileobj is not None
        ending = opened.fileobj.read(1 << 20)
        if not ending or ending[: tarfile.BLOCKSIZE].strip(b"\0"):
            raise EOFError("it does not end as a tar archive does")
    spool.flush()


def open_archive(archive: Path, stack: ExitStack, problems: Problems, scratch: Path | None) -> dict[str, Member]:
    """The members by name, readable until `stack` closes."""
    members = {}
    with _reporting_damage(archive):
        with archive.open("rb") as file:
            is_zip = file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")
        if not is_zip and not tarfile.is_tarfile(archive):
            raise UserError(f"{archive} is not a zip or tar archive, or is damaged. Name a folder or a whole archive.")
        for name, member in _zip_members(archive, stack) if is_zip else _tar_members(archive, stack, scratch):
            if member is None:
                problems.add(Kind.SKIPPED_FILE, name, "a link or device inside an archive is not followed")
            else:
                members[name] = member
    return members
