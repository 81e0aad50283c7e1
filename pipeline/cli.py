"""The `lowlight` program. Commands import their work only when run, so that `--help` is quick."""

import errno
import logging
import sys

import typer

from components.errors import UserError
from pipeline import environment
from pipeline.commands import (
    cluster,
    data,
    evaluation,
    experiments,
    kubeflow,
    preparation,
    registry,
    report,
    training,
    workspace,
)

app = typer.Typer(
    help="Train, compare and ship object detectors for dark scenes.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for group in (workspace, data, preparation, training, evaluation, registry, report, experiments, cluster, kubeflow):
    app.add_typer(group.app)


def _describe(error: OSError) -> str:
    if error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"the disk is full ({error}). Earlier results are whole; free some space and run the command again."
    return str(error)


def main() -> None:
    # A class name must not stop a command in an ASCII locale.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    environment.keep_local()
    environment.log_to_terminal()
    try:
        app(prog_name="lowlight")
    except (UserError, OSError) as error:
        logging.getLogger(__name__).error("Error: %s", _describe(error) if isinstance(error, OSError) else error)
        sys.exit(getattr(error, "exit_status", UserError.exit_status))
