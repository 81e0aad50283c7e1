"""The workspace's data, by subset."""

from components.data.dataset import Dataset
from components.data.shards import open_shards
from components.data.split_file import read_split
from components.errors import UserError
from pipeline.workspace import Workspace, made_by


def open_subsets(workspace: Workspace, *subsets: str) -> list[Dataset]:
    dataset, split = open_shards(made_by(workspace.shards, "download")), read_split(made_by(workspace.split, "split"))
    try:
        return [dataset.select(split[subset]) for subset in subsets]
    except KeyError as error:
        raise UserError(f"{workspace.split} names an image {error} that the data lacks. Run `dvc repro`.") from error
