"""The command that writes the report."""

import typer

from pipeline.commands.options import ModelName, Overrides, open_workspace

app = typer.Typer()


@app.command()
def report(model: ModelName = None, overrides: Overrides = None) -> None:
    """Compare evaluated models on one HTML page that opens offline."""
    workspace, params = open_workspace(overrides)
    names = params.model_names(model)
    from pipeline.stages import report as stage

    stage.run(workspace, params, names)
