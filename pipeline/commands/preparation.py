"""The commands between the download and training."""

import typer

from pipeline.commands.options import Overrides, open_workspace

app = typer.Typer()


@app.command()
def split(overrides: Overrides = None) -> None:
    """Split into train, val and test, keeping copies together."""
    from pipeline.stages import split as stage

    stage.run(*open_workspace(overrides))


@app.command()
def augment(overrides: Overrides = None) -> None:
    """Record and preview the gamma and contrast treatment."""
    from pipeline.stages import augment as stage

    stage.run(*open_workspace(overrides))
