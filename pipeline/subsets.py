"""The workspace's data, by subset."""

from pathlib import Path

from components.data.dataset import Dataset
from components.data.shards import open_shards
from components.data.split_file import read_split
from components.errors import UserError
from pipeline.workspace import Workspace, made_by


def open_subsets(workspace: Workspace, *subsets: str, split_path: Path | None = None) -> list[Dataset]:
    """Divided by the workspace's split, unless another file is given."""
    split_path = split_path or workspace.split
    dataset, split = open_shards(made_by(workspace.shards, "download")), read_split(made_by(split_path, "split"))
    if {name for names in split.values() for name in names} != {sample.name for sample in dataset.samples}:
        raise UserError(f"{split_path} was made for other data. Run `dvc repro`, or `lowlight split` first.")
    return [dataset.select(split[subset]) for subset in subsets]
