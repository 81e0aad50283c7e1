"""The `download` stage: from `data.source` to shards and a data report."""

from typing import TYPE_CHECKING

from components.data.opening import open_source
from components.data.report import headline, summarise, write_report
from components.data.shards import write_shards
from components.files import replacing_folder
from pipeline.workspace import Workspace

if TYPE_CHECKING:
    from pipeline.params import Params


def run(workspace: Workspace, params: "Params") -> None:
    workspace.state.mkdir(exist_ok=True)
    report = workspace.data / "report"
    with open_source(params.data, workspace.root, workspace.state) as reading, replacing_folder(report) as scratch:
        summary = summarise(reading)
        write_report(reading, summary, scratch)
        write_shards(reading.dataset, workspace.shards, reading.signatures)
    print("\n".join([headline(summary), *reading.problems.tally()]))
    details = "; problems.txt there names each file and line" if reading.problems.counts() else ""
    print(f"The report is in {report.relative_to(workspace.root)}{details}.")
