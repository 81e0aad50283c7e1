"""What the pipeline's pods do: the commands of a user at a terminal, in a temporary workspace."""

import io
import logging
import shutil
import subprocess
import sys
import tempfile
import textwrap
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from components.errors import UserError
from components.training.store import RunStore
from pipeline import environment
from pipeline.cluster.locked_data import DATA_STAGES
from pipeline.cluster.remote import write_dvc_config
from pipeline.cluster.storage import storage_errors
from pipeline.kubeflow.inputs import pipeline_inputs
from pipeline.params import load_params
from pipeline.workspace import Workspace

_MODULES = {"lowlight": "pipeline", "dvc": "dvc"}
_VERDICTS = {0: "passed", 3: "refused"}  # by the exit status of `lowlight promote`
log = logging.getLogger(__name__)


def run(
    workspace: Workspace, program: str, *words: str, capture: bool = False, statuses: tuple[int, ...] = (0,)
) -> subprocess.CompletedProcess[str]:
    """With no shell. Any status but `statuses` ends the step, since the command has already said why."""
    log.info("$ %s %s", program, " ".join(words))
    command, stdout = [sys.executable, "-u", "-m", _MODULES[program], *words], subprocess.PIPE if capture else None
    done = subprocess.run(command, cwd=workspace.root, stdout=stdout, text=True, check=False)
    if capture:
        print(done.stdout, end="", flush=True)
    if done.returncode not in statuses:
        sys.exit(done.returncode)
    return done


@contextmanager
def _step() -> Iterator[Workspace]:
    environment.keep_local()
    environment.log_to_terminal()
    with tempfile.TemporaryDirectory(prefix="lowlight-step-") as scratch:
        try:
            yield Workspace(Path(scratch, "workspace"))
        except UserError as error:
            log.error("Error: %s", error)
            sys.exit(error.exit_status)


@contextmanager
def _unpacked(pack: str) -> Iterator[Workspace]:
    """Commands run there use the pack's code, as the job does."""
    folder, _, name = pack.rpartition("/")
    with _step() as workspace:
        with storage_errors(folder), zipfile.ZipFile(io.BytesIO(RunStore(folder).read(name))) as archive:
            archive.extractall(workspace.root.parent)
        yield workspace


def prepare(params_text: str, remote: dict[str, str], models: list[str]) -> str:
    """The address of the packed workspace. `models` are those that the pipeline has a step for."""
    with _step() as workspace:
        workspace.root.mkdir()
        # A run that is started from Kubeflow's own pages has not been checked, and may leave keys out.
        workspace.params.write_text(params_text, encoding="utf-8")
        params = load_params(workspace.params, [])
        if set(params.models) != set(models):
            raise UserError(
                f"The pipeline was compiled for {', '.join(models)}, and params names {', '.join(params.models)}. "
                "Compile it again with `lowlight kubeflow`."
            )
        checked = pipeline_inputs(params, remote)
        workspace.params.unlink()
        write_dvc_config(workspace.root, checked.remote)
        run(workspace, "lowlight", "init", ".")
        shutil.rmtree(workspace.root / "tune")  # DVC would miss its parameters, which do not travel
        workspace.params.write_text(checked.params, encoding="utf-8")
        run(workspace, "dvc", "repro", DATA_STAGES[-1])
        return run(workspace, "lowlight", "pack", capture=True).stdout.strip()


def train(pack: str, model: str) -> None:
    with _unpacked(pack) as workspace:
        run(workspace, "lowlight", "train", model)


def register(pack: str, report: Path) -> None:
    with _unpacked(pack) as workspace:
        run(workspace, "dvc", "pull", *DATA_STAGES)
        for model in load_params(workspace.params, []).models:
            run(workspace, "lowlight", "train", model)  # finds the job that succeeded, and fetches its outputs
        for command in ("evaluate", "register", "report"):
            run(workspace, "lowlight", command)
        shutil.copyfile(workspace.outputs / "report.html", report)


def promote(pack: str, reasons: Path) -> str:
    """A refusal is a verdict, and no failure."""
    with _unpacked(pack) as workspace:
        run(workspace, "dvc", "pull", *DATA_STAGES)
        done = run(workspace, "lowlight", "promote", capture=True, statuses=tuple(_VERDICTS))
    # Indented, so that Markdown shows class names as text.
    reasons.write_text(textwrap.indent(done.stdout, "    "), encoding="utf-8")
    return _VERDICTS[done.returncode]
