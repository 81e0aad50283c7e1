"""The `split` stage: decides which images train, validate and test."""

from typing import TYPE_CHECKING

from components.data.shards import open_shards, open_signatures
from components.data.split import split_dataset
from components.data.split_file import write_split
from components.data.split_report import describe_split, split_report
from components.files import write_json
from pipeline.workspace import Workspace

if TYPE_CHECKING:
    from pipeline.params import Params


def run(workspace: Workspace, params: "Params") -> None:
    dataset = open_shards(workspace.shards)
    result = split_dataset(dataset, params.data.split, params.split, params.seed, open_signatures(workspace.shards))
    report = split_report(dataset, result)
    write_json(workspace.data / "split-report.json", report)
    write_split(workspace.split, result.names)
    print(describe_split(report))
