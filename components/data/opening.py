"""From `data.source` to a checked dataset."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from components.data.config import DataConfig
from components.data.problems import Problems
from components.data.reading import Reading, read_dataset
from components.data.source_files import SourceFiles, open_files
from components.data.sources import DEMO, locate
from components.errors import UserError


def _check_sha256(files: SourceFiles, expected: str) -> None:
    if len(files.checksums) != 1:
        raise UserError("data.sha256 is set, but data.source is not one archive. Remove data.sha256.")
    [(name, checksum)] = files.checksums.items()
    if checksum != expected.lower():
        raise UserError(f"{name} has the SHA-256 {checksum}, and data.sha256 asks for {expected}.")


@contextmanager
def open_source(config: DataConfig, root: Path, scratch: Path | None = None) -> Iterator[Reading]:
    """The dataset's images can be read until the block ends. A tar archive needs its unpacked size in `scratch`."""
    problems = Problems()
    with tempfile.TemporaryDirectory(prefix="lowlight-") as generated:
        located = locate(config.source, root, Path(generated))
        with open_files(located.paths, problems, scratch) as files:
            if config.sha256:
                _check_sha256(files, config.sha256)
            # Training takes its small settings from the name, so only the generated scenes may have it.
            name = f"{DEMO}-own" if located.name == DEMO != config.source.lower() else located.name
            yield replace(read_dataset(name, files, config, problems), origin=located.origin)
