"""A new workspace: the pipeline's files, in a git and DVC repository."""

import shutil
import subprocess
import sys
from pathlib import Path

from components.errors import UserError

_IGNORED = ("/.lowlight/", "/data/", "/outputs/", "/mlflow.db*", "/mlruns/", "/dvc_plots/", "/predictions/")
# `ray job submit --working-dir .` uploads whatever git does not ignore.
_SECRETS = (".env", ".env.*", "*.env", "*.pem", ".aws/", ".kube/")
_FILES = ("tune/dvc.yaml", "dvc.yaml", "params.yaml")


def _template(name: str) -> Path:
    """A wheel carries a copy of the checkout's file."""
    packaged = Path(__file__).parent / "template" / name
    return packaged if packaged.exists() else Path(__file__).parent.parent / name


def _run(folder: Path, *command: str) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise UserError(f"`{' '.join(command)}` failed in {folder}: {done.stderr.strip()}")


def create_workspace(folder: Path) -> None:
    for name in reversed(_FILES):
        if (folder / name).exists():
            raise UserError(f"{folder / name} already exists, and is left as it is. Choose another folder.")
    if not shutil.which("git"):
        raise UserError("git is not installed, and DVC needs it.")
    folder.mkdir(parents=True, exist_ok=True)
    _run(folder, "git", "init", "--quiet")
    if not (folder / ".dvc").exists():
        _run(folder, sys.executable, "-m", "dvc", "init", "--quiet")
        with (folder / ".dvc" / "config").open("a") as config:
            config.write("[core]\n    analytics = false\n    check_update = false\n")
    with (folder / ".gitignore").open("a") as ignored:
        ignored.write("\n".join(["", *_IGNORED, *_SECRETS, ""]))
    # Last, so that a failed attempt can be repeated.
    for name in _FILES:
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copyfile(_template(name), folder / name)
