"""A private Ray on this machine, which listens on loopback alone and contacts nothing."""

import logging
import os
import secrets
import shlex
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from components.errors import UserError
from pipeline.environment import stop_like_ctrl_c

# Ray reads most of these when it is imported.
TRAIN_SETTINGS = {
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_ENABLE_AUTO_CONNECT": "0",  # or a thread that outlives this Ray would start a default one
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5",
    "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": "120",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
}
_SETTINGS = TRAIN_SETTINGS | {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, this binds every port to 127.0.0.1
    "RAY_worker_niceness": "0",
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "RAY_TRAIN_ENABLE_STATE_TRACKING": "0",
    "RAY_TRAIN_METRICS_ENABLED": "0",
    "RAY_AUTH_MODE": "token",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "NCCL_SOCKET_IFNAME": "lo",
}
_OBJECT_STORE_BYTES = 128 << 20  # nothing large passes through it
_ATTEMPTS = 3
log = logging.getLogger(__name__)


def init_quietly(**options: Any) -> None:
    """Runs and trials report their own failures, in one line each."""
    import ray

    # Whatever log_to_driver says, Ray prints the end of a dead node's log, and has no setting against it.
    ray._private.worker._worker_logs_enabled = False
    ray.init(log_to_driver=False, logging_level=logging.ERROR, **options)


def _start(cpus: int, gpus: int, scratch: str, home: str) -> None:
    for _ in range(_ATTEMPTS):
        try:
            init_quietly(
                address="local",
                num_cpus=cpus,
                num_gpus=gpus,
                object_store_memory=_OBJECT_STORE_BYTES,
                include_dashboard=False,
                runtime_env={
                    # Ray puts this into a shell command as it is, so a space in the path would start no worker.
                    "py_executable": shlex.quote(sys.executable),
                    "env_vars": {"HOME": home},  # for the user's credentials and caches
                },
                _temp_dir=scratch,
            )
            return
        except Exception as error:
            if "timed out during startup" not in str(error):  # Ray has no class for it, and no setting
                raise
            log.warning("Ray did not start in the 30 seconds that it allows itself.")
    raise UserError(f"Ray did not start in {_ATTEMPTS} attempts: the machine is too busy.")


@contextmanager
def embedded_ray(cpus: int, gpus: int) -> Iterator[Path]:
    """Yields a scratch folder that lives as long as Ray does."""
    log.info("Starting Ray on this machine")
    os.environ.update(_SETTINGS)
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    import ray

    # A short path, because Ray's sockets live in it.
    with tempfile.TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True) as scratch:
        # Ray asks the clouds' metadata services where it runs, unless it finds this file in its home.
        (Path(scratch) / "ray_bootstrap_config.yaml").write_text("{}")
        home, os.environ["HOME"] = str(Path.home()), scratch
        try:
            try:
                _start(cpus, gpus, scratch, home)
            finally:
                os.environ["HOME"] = home
            stop_like_ctrl_c()
            yield Path(scratch)
        finally:
            ray.shutdown()
