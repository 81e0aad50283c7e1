"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pipeline.workspace import Workspace

if TYPE_CHECKING:
    from pipeline.params import Params

Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a key of params.yaml; repeatable.")
]
ModelName = Annotated[str | None, typer.Argument(help="One model. By default, every entry of `models`.")]


def open_workspace(overrides: list[str] | None) -> tuple[Workspace, "Params"]:
    """The current folder as a workspace, and its parameters."""
    from pipeline.params import load_params

    workspace = Workspace(Path.cwd())
    return workspace, load_params(workspace.params, overrides or [])
