"""The commands that show results."""

from pathlib import Path
from typing import Annotated

import typer

from pipeline.commands.options import ModelName, Overrides, open_workspace
from pipeline.workspace import Workspace

app = typer.Typer()


@app.command()
def report(model: ModelName = None, overrides: Overrides = None) -> None:
    """Compare evaluated models on one HTML page that opens offline."""
    workspace, params = open_workspace(overrides)
    names = params.model_names(model)
    from pipeline.stages import report as stage

    stage.run(workspace, params, names)


@app.command()
def ui(port: Annotated[int, typer.Option(min=1, max=65535, help="On 127.0.0.1.")] = 5000) -> None:
    """Show this workspace's runs and registered models in MLflow."""
    from pipeline.ui import serve

    serve(Workspace(Path.cwd()), port)
