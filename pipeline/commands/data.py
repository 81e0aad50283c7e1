"""The commands that read a dataset."""

from pathlib import Path
from typing import Annotated

import typer

from components.data.config import FORMATS, DataConfig
from pipeline.commands.options import Overrides, open_workspace

app = typer.Typer()


@app.command()
def download(overrides: Overrides = None) -> None:
    """Fetch and check data.source, and write shards and a report."""
    from pipeline.stages import download as stage

    stage.run(*open_workspace(overrides))


@app.command()
def inspect(
    source: Annotated[str, typer.Argument(help="A folder, an archive, an address, demo, exdark or darkface.")],
    coco: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the dataset, as read, as COCO.")] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the pictures go. By default, a temporary folder.")
    ] = None,
    format_name: Annotated[
        str, typer.Option("--format", metavar="NAME", help=f"One of {', '.join(FORMATS)}.")
    ] = "auto",
    unlabelled: Annotated[
        str, typer.Option(metavar="RULE", help="What an image without a label file is: background or skip.")
    ] = "auto",
) -> None:
    """Show what a dataset holds and what is wrong with it."""
    from components.data.inspection import inspect_source

    inspect_source(DataConfig(source, format=format_name, unlabelled=unlabelled), report, coco)
