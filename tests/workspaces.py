"""Workspaces for tests, driven through the programs that users call."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
from ruamel.yaml import YAML

from components.data.demo import generate_demo

TINY = {
    "data.source": "scenes",
    "train.epochs": 2,
    "train.image_size": 64,
    "train.batch_size": 8,
    "train.enhancer_steps": 2,
    "train.validate_every": 1,
    "evaluate.resamples": 100,
    "evaluate.timed_images": 2,
}


def environment(**extra):
    """The test's own, with this interpreter's programs first and no MLflow server or Ray cluster of the user's."""
    theirs = ("MLFLOW_TRACKING_URI", "RAY_ADDRESS", "RAY_API_SERVER_ADDRESS")
    own = {name: value for name, value in os.environ.items() if name not in theirs}
    return own | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"} | extra


def run(folder, *command, status=0, **variables):
    """What the command printed, on both streams."""
    done = subprocess.run(
        [str(word) for word in command],
        cwd=folder,
        env=environment(**variables),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=1500,
        check=False,
    )
    assert done.returncode == status, done.stdout
    return done.stdout


def processes_under(pid, title=""):
    """The living descendants whose command line holds `title`."""
    found = []
    with suppress(psutil.Error):
        for process in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                found += [process] if title in " ".join(process.cmdline()) else []
    return found


def signal_all(processes, how=signal.SIGKILL):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(how)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def kill_family(pid):
    """As a power cut would."""
    with suppress(psutil.NoSuchProcess):
        signal_all([psutil.Process(pid), *processes_under(pid)])


def set_params(folder, changes):
    """Edit params.yaml, by dotted keys."""
    yaml = YAML()
    params = yaml.load(folder / "params.yaml")
    for key, value in changes.items():
        *sections, last = key.split(".")
        section = params
        for name in sections:
            section = section[name]
        section[last] = value
    yaml.dump(params, folder / "params.yaml")


def commit_all(folder):
    run(folder, "git", "add", "--all")
    run(folder, "git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "--message", "Work")


def new_workspace(folder, changes, images=40):
    """With generated scenes in its folder `scenes`."""
    run(folder.parent, "lowlight", "init", folder)
    generate_demo(folder / "scenes", 0, count=images)
    set_params(folder, changes)
    commit_all(folder)
    return folder
