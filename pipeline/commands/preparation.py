"""The commands between the download and training."""

import typer

from pipeline.commands.options import Overrides, open_workspace

app = typer.Typer()


@app.command()
def split(overrides: Overrides = None) -> None:
    """Split the images into train, val and test, keeping copies of a picture on one side."""
    from pipeline.stages import split as stage

    stage.run(*open_workspace(overrides))


@app.command()
def augment(overrides: Overrides = None) -> None:
    """Record the gamma and contrast treatment for training and evaluation, and draw a preview."""
    from pipeline.stages import augment as stage

    stage.run(*open_workspace(overrides))
