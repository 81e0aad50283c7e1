from pathlib import Path
from typing import Annotated

import typer

from components.errors import UserError
from pipeline.commands.options import ModelName, Overrides, open_workspace
from pipeline.workspace import Workspace

app = typer.Typer()
_LONGEST_REASON = 1000
_REFUSED = 3

Reason = Annotated[str | None, typer.Option(metavar="TEXT", help="Why; it is recorded on the version.")]


def _checked(reason: str | None) -> str | None:
    if reason and len(reason) > _LONGEST_REASON:
        raise UserError(f"--reason takes up to {_LONGEST_REASON} characters, not {len(reason)}.")
    return (reason or "").strip() or None


@app.command()
def register(model: ModelName = None, overrides: Overrides = None) -> None:
    """Add each model to the registry.

    The best becomes the challenger, or the first champion.
    """
    workspace, params = open_workspace(overrides)
    from pipeline.stages import register as stage

    stage.run(workspace, params, model)


@app.command(hidden=True)
def stamp(model: str) -> None:
    """Write the file through which later stages see that a model's outputs have changed."""
    from pipeline.registry.stamp import write_stamp

    write_stamp(Workspace(Path.cwd()), model)


@app.command()
def compare(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME]...",
            help="Versions (3, champion), runs (an id or a name) or trained models. By default, the versions.",
        ),
    ] = None,
    overrides: Overrides = None,
    runs: Annotated[bool, typer.Option("--runs", help="List this dataset's evaluated runs instead.")] = False,
    limit: Annotated[int, typer.Option(min=1, help="How many of the newest to list.")] = 20,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show which version or run is best, and what it costs."""
    if names and runs:
        raise UserError("--runs lists the dataset's runs, and takes no names. Leave it out to compare named runs.")
    workspace, params = open_workspace(overrides)
    from pipeline.registry import comparison

    comparison.run(workspace, params, names or [], runs=runs, limit=limit, as_json=as_json)


@app.command()
def promote(
    version: Annotated[str | None, typer.Argument(help="A number or an alias. By default, the challenger.")] = None,
    overrides: Overrides = None,
    force: Annotated[bool, typer.Option("--force", help="Promote whatever the gate says; needs --reason.")] = False,
    reason: Reason = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Give the verdict, and change nothing.")] = False,
) -> None:
    """Make a version the champion if it passes the gate. A refusal exits with status 3."""
    if (reason := _checked(reason)) is None and force:
        raise UserError('--force needs a reason, which is recorded on the version: add --reason "...".')
    workspace, params = open_workspace(overrides)
    from pipeline.registry import promotion

    if not promotion.promote(workspace, params, version, force=force, reason=reason, dry_run=dry_run):
        raise typer.Exit(_REFUSED)


@app.command()
def rollback(
    version: Annotated[str | None, typer.Argument(help="Any former champion. By default, the one before.")] = None,
    overrides: Overrides = None,
    reason: Reason = None,
) -> None:
    """Restore the champion before the present one."""
    workspace, params = open_workspace(overrides)
    from pipeline.registry import rollback as registry

    registry.rollback(workspace, params.registry, version, _checked(reason))
