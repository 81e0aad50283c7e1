"""Runs one of our commands as a job on a cluster: submits or reattaches, shows its output, and fetches its results."""

import hashlib
import logging
import os
import shlex
import shutil
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from components.errors import UserError
from components.files import replacing
from components.training.store import RunStore
from pipeline.cluster.jobs import Jobs, JobState
from pipeline.cluster.packing import content_hash, job_folder, upload
from pipeline.cluster.storage import open_storage, results_of, storage_errors
from pipeline.environment import stop_like_ctrl_c
from pipeline.git import GIT_VARIABLE, git_state
from pipeline.initial_weights import fetch_initial_weights
from pipeline.params import Params
from pipeline.workspace import Workspace

_SECONDS_BETWEEN_LOOKS = 1.0
# Ray sends a log only from its start, so a long one is fetched less often: this much for each look.
_CHARACTERS_A_LOOK = 20_000
_AGAIN = "Run this again, without any --fresh,"
log = logging.getLogger(__name__)


class JobFailed(UserError):
    exit_status = 1


def _connect(address: str, storage: str) -> Jobs:
    if address.startswith("rayjob://"):
        from pipeline.cluster.rayjobs import RayJobs

        return RayJobs(address, partial(upload, storage))
    from pipeline.cluster.job_server import JobServer

    return JobServer(address)


def find_job(jobs: Jobs, work: str, made: int, usable: Callable[[str], bool]) -> tuple[int, JobState | None]:
    """The attempt at `work` that runs, or the last if it succeeded and is `usable`. Else the number of a new one.

    At least `made` attempts were submitted. Any of them may have been deleted, or lost with a cluster.
    """
    attempt, last = 1, None
    while (state := jobs.state(f"{work}-{attempt}")) or attempt <= made:
        if state and state.phase == "running":
            return attempt, state
        attempt, last = attempt + 1, state
    if last and last.phase == "succeeded" and usable(f"{work}-{attempt - 1}"):
        return attempt - 1, last
    return attempt, None


def _failure(name: str, state: JobState) -> UserError:
    if state.message.endswith(f"exit code {UserError.exit_status}"):
        return UserError(f"Job {name} ended with the error above. {_AGAIN} once that is mended.")
    cause = f" ({state.message})" if state.message and state.phase == "failed" else ""
    ending = "failed" if state.phase == "failed" else "was stopped"
    return JobFailed(f"Job {name} {ending}{cause}. {_AGAIN} to continue from any checkpoint.")


def follow(jobs: Jobs, name: str, wait_seconds: float) -> None:
    """Shows the job's output until it has succeeded. A connection may be lost for `wait_seconds`."""
    shown, message, lost_at, looks = "", "", None, 0
    while True:
        try:
            state, output, looks = jobs.state(name), "", looks + 1
            if state and (state.phase != "running" or looks > len(shown) // _CHARACTERS_A_LOOK):
                output, looks = jobs.logs(name), 0
        except ConnectionError as error:
            if lost_at is None:
                lost_at = time.monotonic()
                log.warning("%s. The job does not depend on this connection; trying again.", error)
            if time.monotonic() - lost_at > wait_seconds:
                raise JobFailed(f"{error}. Job {name} may still be running. {_AGAIN} to reattach.") from error
        else:
            if state is None:
                raise JobFailed(f"The cluster no longer knows job {name}. {_AGAIN} to continue from storage.")
            if output:
                # A job that is retried on a new cluster begins a new log.
                print(output.removeprefix(shown), end="", file=sys.stderr, flush=True)
            shown, lost_at = output or shown, None
            if state.phase == "succeeded":
                return
            if state.phase != "running":
                raise _failure(name, state)
            if state.message and state.message != message:
                log.info("%s: %s", name, message := state.message)
        time.sleep(_SECONDS_BETWEEN_LOOKS)


def _fetch(results: RunStore, outputs: Path) -> None:
    with storage_errors(results.address):
        names = [path.removeprefix(f"{results.root}/") for path in results.files.find(results.root)]
        contents = {name: results.read(name) for name in names}
    if not contents:
        raise UserError(f"The job left nothing in {results.address}. Does the cluster use the same S3 endpoint?")
    for name, content in contents.items():
        with replacing(outputs / name) as scratch:
            scratch.write_bytes(content)
    log.info("Fetched %s", ", ".join(sorted({f"outputs/{Path(name).parent}" for name in names})))


def run_on_cluster(workspace: Workspace, params: Params, address: str, arguments: list[str], again: bool) -> None:
    if not (tracking := os.environ.get("MLFLOW_TRACKING_URI")):
        raise UserError("Set MLFLOW_TRACKING_URI to the cluster's MLflow server: later stages need the job's runs.")
    storage = open_storage(workspace.root, params.cluster)
    jobs, init = _connect(address, storage), fetch_initial_weights(workspace, params.train.init).path
    stop_like_ctrl_c()
    with job_folder(workspace) as folder:
        if init:
            (folder / "init").mkdir()
            shutil.copyfile(init, folder / "init" / init.name)
            arguments = [*arguments, "--set", f"train.init=init/{init.name}"]
        entrypoint = shlex.join(["python", "-m", "pipeline", *arguments])
        # A fresh start is the next attempt at the same work, so that later commands find its results.
        parts = [content_hash(folder), tracking, *(word for word in arguments if word != "--fresh")]
        work = "lowlight-" + hashlib.sha256("\0".join(parts).encode()).hexdigest()[:12]
        # Counted in storage, which outlasts clusters: results and `--fresh` know a job by its name alone.
        counts = RunStore(f"{storage}/jobs")
        made = counts.read_json(f"{work}.json") or 0
        attempt, state = find_job(jobs, work, made, lambda job: not again and bool(results_of(storage, job).names()))
        name = f"{work}-{attempt}"
        if state is None:
            counts.write_json(f"{work}.json", attempt)  # first, so that no kill lets the name be used again
            jobs.submit(name, entrypoint, folder, {GIT_VARIABLE: git_state(workspace.root)})
    try:
        log.info("%s job %s at %s", "Reattached to" if state else "Submitted", name, address)
        follow(jobs, name, 60 * params.cluster.wait_minutes)
    except KeyboardInterrupt:
        log.info("Job %s goes on without this command. %s to reattach.", name, _AGAIN)
        log.info("To stop the job: %s", jobs.stop_command(name))
        raise
    _fetch(results_of(storage, name), workspace.outputs)
