from pathlib import Path
from typing import Annotated

import typer

from pipeline.commands.options import Overrides, open_workspace

app = typer.Typer()


@app.command()
def init(folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or an existing folder.")]) -> None:
    """Make a workspace that is ready for `dvc repro`."""
    from pipeline.scaffold import create_workspace

    create_workspace(folder)
    print(f"{folder} is ready. Run `dvc repro` in it; params.yaml chooses the data and the models.")


@app.command(hidden=True)
def fingerprint(overrides: Overrides = None) -> None:
    """Write the files through which DVC sees changes in code, source and variants."""
    from pipeline.fingerprints import write_fingerprints

    write_fingerprints(*open_workspace(overrides))
