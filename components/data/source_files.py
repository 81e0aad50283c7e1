"""A source's files as one read-only tree, whether they lie in folders or in archives."""

import os
import posixpath
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path

from components.data import limits
from components.data.archives import Member, open_archive
from components.data.paths import ARCHIVE_SUFFIX, is_image, suffix
from components.data.problems import Kind, Problems
from components.errors import UserError
from components.files import file_sha256


class SourceFiles:
    def __init__(self, entries: Mapping[str, str | Member], checksums: Mapping[str, str]) -> None:
        self._entries = entries  # a path on disk, or a member of an archive
        self.checksums = checksums  # SHA-256 of each archive that was opened
        self.names = sorted(entries)

    @cached_property
    def images(self) -> list[str]:
        # VOC keeps its masks as pictures.
        masks = ("SegmentationClass/", "SegmentationObject/")
        return [name for name in self.names if is_image(name) and not any(folder in name for folder in masks)]

    def ending(self, *suffixes: str) -> list[str]:
        return [name for name in self.names if suffix(name) in suffixes]

    def called(self, *file_names: str) -> list[str]:
        return [name for name in self.names if posixpath.basename(name).lower() in file_names]

    def read(self, name: str, limit: int = limits.LABEL_BYTES) -> bytes:
        entry = self._entries[name]
        size = entry.size if isinstance(entry, Member) else os.path.getsize(entry)  # noqa: PTH202
        if size > limit:
            raise UserError(f"{name} is {limits.spelled(size)}, over the limit of {limits.spelled(limit)}.")
        if isinstance(entry, Member):
            return entry.read()
        with open(entry, "rb") as file:  # noqa: PTH123
            return file.read()


def _mount(entries: dict[str, str | Member], archives: dict[str, dict[str, Member]], problems: Problems) -> None:
    """Place each archive's members as unpacking it in its folder would."""
    if any(map(is_image, entries)):
        for archive in [name for name, members in archives.items() if any(map(is_image, members))]:
            problems.add(Kind.SKIPPED_FILE, archive, "an archive of images beside unpacked images is not read")
            del archives[archive]
    placed = [posixpath.join(posixpath.dirname(name), member) for name in archives for member in archives[name]]
    clash = len(set(placed)) < len(placed)
    for archive, members in archives.items():
        # Two exports of one tool use the same names, so each then gets a folder of its own.
        folder = ARCHIVE_SUFFIX.sub("", archive) if clash else posixpath.dirname(archive)
        for name, member in members.items():
            entries.setdefault(posixpath.join(folder, name), member)


@contextmanager
def open_files(paths: Mapping[str, str], problems: Problems, scratch: Path | None = None) -> Iterator[SourceFiles]:
    """`paths` maps names to files on disk. Those named as archives are opened, but not archives within them."""
    entries: dict[str, str | Member] = {name: path for name, path in paths.items() if not ARCHIVE_SUFFIX.search(name)}
    with ExitStack() as stack:
        names = sorted(paths.keys() - entries.keys())
        archives = {name: open_archive(Path(paths[name]), stack, problems, scratch) for name in names}
        _mount(entries, archives, problems)
        for name in sorted(filter(ARCHIVE_SUFFIX.search, entries)):
            problems.add(Kind.SKIPPED_FILE, name, "an archive inside an archive is not opened")
        yield SourceFiles(entries, {name: file_sha256(Path(paths[name])) for name in archives})
