"""Names of files within a source: relative, with forward slashes, whichever system wrote them."""

import os
import posixpath
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

# What the decoder cannot read is listed too, so that it is reported instead of overlooked.
IMAGE_SUFFIXES = frozenset(
    {".avif", ".bmp", ".dng", ".gif", ".hdr", ".heic", ".heif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg"}
    | {".mpo", ".pbm", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}
)
ARCHIVE_SUFFIX = re.compile(r"\.(zip|tar|tgz|tar\.(gz|bz2|xz))$", re.IGNORECASE)
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


def suffix(name: str) -> str:
    return posixpath.splitext(name)[1].lower()


def is_image(name: str) -> bool:
    return suffix(name) in IMAGE_SUFFIXES


def without_image_suffix(name: str) -> str:
    return posixpath.splitext(name)[0] if is_image(name) else name


def is_hidden(part: str) -> bool:
    return part.startswith(".") or part in _SYSTEM_FOLDERS


def _composed(text: str) -> str:
    """macOS stores accents decomposed, and what is not Unicode must still be printable."""
    return unicodedata.normalize("NFC", text.encode(errors="replace").decode())


def tidy(text: str) -> str:
    """One spelling for names that look the same: no-break, doubled and outer spaces are evened out."""
    return " ".join(_composed(text).split())


def parts_of(path: str) -> list[str]:
    return [part for part in _composed(path).replace("\\", "/").split("/") if part not in ("", ".")]


def ancestors(name: str) -> Iterator[str]:
    """The folders above a name, nearest first, each with its final slash. The last is the root, ''."""
    while name:
        name = posixpath.dirname(name)
        yield f"{name}/" if name else ""


def walk(folder: Path, prefix: str = "", above: tuple[str, ...] = ()) -> Iterator[tuple[str, str]]:
    """The name and path of each visible file, in a fixed order. Links are followed, but not in circles."""
    real = os.path.realpath(folder)
    if real in above:
        return
    with os.scandir(folder) as entries:
        visible = sorted((entry for entry in entries if not is_hidden(entry.name)), key=lambda entry: entry.name)
    for entry in visible:
        name = prefix + "/".join(parts_of(entry.name))
        if entry.is_dir():
            yield from walk(Path(entry.path), f"{name}/", (*above, real))
        elif entry.is_file() or (entry.is_symlink() and not Path(entry.path).exists()):
            yield name, entry.path
