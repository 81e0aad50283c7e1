"""A run's folder, on a disk or in object storage: whole files appear at once, or not at all."""

import json
from pathlib import Path
from typing import Any

import fsspec

from components.files import replacing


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
        names = (path.rstrip("/").rsplit("/", 1)[-1] for path in paths)
        return sorted(name for name in names if not name.startswith("."))  # a scratch file is hidden

    def read(self, name: str) -> bytes:
        return self.files.cat_file(f"{self.root}/{name}")

    def write(self, name: str, content: bytes) -> None:
        path = f"{self.root}/{name}"
        if self.is_local:
            with replacing(Path(path)) as scratch:
                scratch.write_bytes(content)
        else:
            self.files.pipe_file(path, content)  # an object store shows only finished uploads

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
