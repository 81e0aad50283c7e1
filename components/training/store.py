"""A run's folder, on a disk or in object storage: whole files appear at once, or not at all."""

import json
from pathlib import Path
from typing import Any

import fsspec

from components.files import flush

_PARTIAL = ".partial"


class RunStore:
    def __init__(self, address: str) -> None:
        self.address = address
        # Other processes write here too, so no listing may be remembered.
        self.files, self.root = fsspec.url_to_fs(address, use_listings_cache=False)
        self.is_local = "file" in self.files.protocol
        self.seconds_between_looks = 0.1 if self.is_local else 1.0

    def names(self) -> list[str]:
        """Of the whole files and the folders directly inside."""
        try:
            paths = self.files.ls(self.root, detail=False)
        except FileNotFoundError:
            return []
        return sorted(path.rstrip("/").rsplit("/", 1)[-1] for path in paths if not path.endswith(_PARTIAL))

    def read(self, name: str) -> bytes:
        return self.files.cat_file(f"{self.root}/{name}")

    def write(self, name: str, content: bytes) -> None:
        path = f"{self.root}/{name}"
        if not self.is_local:
            self.files.pipe_file(path, content)  # an object store shows only finished uploads
            return
        self.files.makedirs(path.rpartition("/")[0], exist_ok=True)
        # One name for all of a series, such as epoch-1 and epoch-2, so that the next write clears what a kill left.
        partial = (name.split("-")[0] if name.startswith("epoch-") else name) + _PARTIAL
        try:
            self.files.pipe_file(f"{self.root}/{partial}", content)
            flush(Path(self.root, partial))
            self.files.mv(f"{self.root}/{partial}", path)
        finally:
            self.remove(partial)

    def remove(self, name: str) -> None:
        if self.files.exists(f"{self.root}/{name}"):
            self.files.rm_file(f"{self.root}/{name}")

    def read_json(self, name: str) -> Any:
        """None if the file is missing, or if a power cut left it torn."""
        try:
            return json.loads(self.read(name))
        except (FileNotFoundError, ValueError):
            return None

    def write_json(self, name: str, value: Any) -> None:
        self.write(name, json.dumps(value, indent=2).encode())
