"""`split.json`: the image names of each subset."""

import json
from pathlib import Path

from components.data.dataset import SUBSETS
from components.errors import UserError
from components.files import write_json

Split = dict[str, list[str]]


def write_split(path: Path, split: Split) -> None:
    # The three subsets are the only keys, so that tools can loop over them; the report carries the format version.
    write_json(path, {subset: split[subset] for subset in SUBSETS})


def read_split(path: Path) -> Split:
    try:
        stored = json.loads(path.read_bytes())
        return {subset: list(stored[subset]) for subset in SUBSETS}
    except (ValueError, KeyError, TypeError) as error:
        raise UserError(f"{path} is not a split file ({error!r}). Run `lowlight split` again.") from error
