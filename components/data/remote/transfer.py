"""What every download shares: it continues where it stopped, appears only when whole, and has a recorded checksum."""

import hashlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from tqdm import tqdm

from components.errors import UserError
from components.files import file_sha256, write_text

CHUNK_BYTES = 1 << 16
# Takes the bytes already held. Gives the offset from which the server really sends, and what it sends.
Opener = Callable[[int], tuple[int, Iterable[bytes]]]


def short_hash(text: str) -> str:
    """A file name that holds no secret from an address, and cannot point anywhere."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:24]


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f"{folder.name}.lock")):
        yield


def byte_progress(description: str, total: int | None) -> tqdm:
    return tqdm(desc=description, total=total, unit="B", unit_scale=True, unit_divisor=1024, disable=None)


def partial_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.part")


def resume(path: Path, size: int | None, open_at: Opener, advance: Callable[[int], object]) -> None:
    """Raises EOFError, and keeps what came, if that is less than `size` bytes."""
    part = partial_path(path)
    held = part.stat().st_size if part.exists() else 0
    if size is None or held != size or not held:
        offset, chunks = open_at(held if size and held < size else 0)
        advance(offset)
        with part.open("ab") as file:
            file.truncate(offset)
            for chunk in chunks:
                advance(file.write(chunk))
    if size is not None and part.stat().st_size != size:
        raise EOFError(f"{part.stat().st_size:,} of {size:,} bytes came")
    part.replace(path)


def verify(path: Path) -> None:
    """Record a download's checksum the first time, and compare with it from then on."""
    record, checksum = path.with_name(f"{path.name}.sha256"), file_sha256(path)
    if not record.exists():
        write_text(record, f"{checksum}  {path.name}\n")
    elif record.read_bytes().split()[:1] != [checksum.encode()]:
        raise UserError(
            f"{path} no longer matches the checksum recorded when it came. Delete it to download it again, "
            f"or delete {record.name} beside it if you replaced it on purpose."
        )


def forget_checksum(path: Path) -> None:
    path.with_name(f"{path.name}.sha256").unlink(missing_ok=True)


def keep_only(folder: Path, wanted: Iterable[Path]) -> None:
    """Remove the copies of earlier versions."""
    stems = {path.name for path in wanted}
    for path in folder.iterdir():
        if path.name.partition(".")[0] not in stems:
            path.unlink()
