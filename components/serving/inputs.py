"""Which files `predict` reads, and where it may write."""

import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from components.errors import UserError

log = logging.getLogger(__name__)

_WRITABLE_IMAGES = {".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff"}
# HEIC and raw files cannot be decoded. They are listed so that they are reported, not passed over.
_IMAGES = _WRITABLE_IMAGES | {
    *(".jpe", ".jfif", ".avif", ".gif", ".jp2", ".pbm", ".pgm", ".ppm", ".pnm", ".pfm", ".hdr"),
    *(".heic", ".heif", ".dng"),
}
_VIDEOS = {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".flv", ".mts", ".ts", ".3gp"}


def is_video(path: Path) -> bool:
    return path.suffix.lower() in _VIDEOS


def is_media(path: Path) -> bool:
    return is_video(path) or path.suffix.lower() in _IMAGES


def _visible_files(folder: Path) -> Iterator[Path]:
    """Every file below, in order, following links but never round in a circle."""
    seen: set[Path] = set()
    closed: list[OSError] = []
    for parent, folders, names in os.walk(folder, onerror=closed.append, followlinks=True):
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        yield from (Path(parent, name) for name in sorted(names) if not name.startswith("."))
    for error in closed:
        log.warning("Could not list %s: %s", error.filename, error.strerror)


def find_files(inputs: list[Path]) -> list[Path]:
    """The named files, and the images and videos in the named folders, each once."""
    files = []
    for path in inputs:
        if not path.is_dir():
            files.append(path)
        elif found := [file for file in _visible_files(path) if is_media(file)]:
            files += found
        else:
            raise UserError(f"{path} holds no images or videos")
    return list({os.path.normpath(file.absolute()): file for file in files}.values())


def annotated_paths(inputs: list[Path], files: list[Path], folder: Path) -> dict[Path, Path]:
    """Where each file's annotated copy goes: its path below the inputs' common folder, in a format we can write."""
    root = os.path.commonpath(
        [os.path.normpath((path if path.is_dir() else path.parent).absolute()) for path in inputs]
    )
    sources: dict[Path, Path] = {}
    for file in files:
        target = folder / os.path.relpath(file, root)
        if file.suffix.lower() not in {*_WRITABLE_IMAGES, ".mp4"}:
            target = target.with_name(target.name + (".mp4" if is_video(file) else ".jpg"))
        if sources.setdefault(target, file) != file:
            raise UserError(f"{sources[target]} and {file} would both be written to {target}. Rename one of them.")
    return {file: target for target, file in sources.items()}


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Files are compared by identity, so no link or other spelling of a path gets past."""

    def identity(path: Path) -> tuple[int, int]:
        status = path.stat()
        return status.st_dev, status.st_ino

    protected = {identity(path) for path in inputs if os.path.exists(path)}  # noqa: PTH110 (it never raises)
    for output in outputs:
        if output.exists() and (output.is_symlink() or not output.is_file()):
            raise UserError(f"{output} is a folder, link or device. Name an ordinary file to write to.")
        if output.exists() and identity(output) in protected:
            raise UserError(f"{output} is one of the inputs, which are never overwritten. Write somewhere else.")
