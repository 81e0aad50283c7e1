"""Jobs on a running Ray cluster, through its dashboard's address."""

import logging
import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import requests
from ray.exceptions import AuthenticationError
from ray.job_submission import JobSubmissionClient

from components.errors import UserError
from pipeline.cluster.jobs import JobState, Phase, cause_in

_ENDED: dict[str, Phase] = {"SUCCEEDED": "succeeded", "FAILED": "failed", "STOPPED": "stopped"}
_SECONDS_FOR_A_REPLY = 120


class _Client(JobSubmissionClient):
    def _do_request(self, *arguments: str, **options: object) -> requests.Response:
        # Ray sets no limit, so a connection that is dropped in silence would be waited on for ever.
        return super()._do_request(*arguments, **options, timeout=_SECONDS_FOR_A_REPLY)  # type: ignore[arg-type]


class JobServer:
    def __init__(self, address: str) -> None:
        self.address = address
        os.environ["RAY_API_SERVER_ADDRESS"] = address  # Ray prefers the environment to the argument
        for noisy in ("ray.dashboard.modules.dashboard_sdk", "ray._common.runtime_env_package", "ray._private"):
            logging.getLogger(noisy).setLevel(logging.WARNING)

    @cached_property
    def _client(self) -> JobSubmissionClient:
        return _Client(self.address)

    @contextmanager
    def _talking(self) -> Iterator[JobSubmissionClient]:
        try:
            yield self._client
        except AuthenticationError as error:
            raise UserError(f"{self.address} refused Ray's token. Set RAY_AUTH_TOKEN to the cluster's.") from error
        except (ConnectionError, requests.RequestException) as error:
            raise ConnectionError(f"{self.address} does not answer") from error
        except RuntimeError as error:  # Ray's only class for a reply that is not 200
            if any(f"status code {code}" in str(error) for code in (502, 503, 504)):
                raise ConnectionError(f"{self.address} does not answer") from error
            raise UserError(f"{self.address}: {error}") from error

    def state(self, name: str) -> JobState | None:
        with self._talking() as client:
            try:
                job = client.get_job_info(name)
            except RuntimeError as error:
                if "status code 404" in str(error):
                    return None
                raise ConnectionError from error  # a head that is starting or ending
        ended = _ENDED.get(job.status.value)
        return JobState(ended, cause_in(job.message or "")) if ended else JobState("running", "")

    def submit(self, name: str, entrypoint: str, folder: Path, variables: dict[str, str]) -> None:
        try:
            with self._talking() as client:
                environment = {"working_dir": str(folder), "env_vars": variables}
                client.submit_job(entrypoint=entrypoint, submission_id=name, runtime_env=environment)
        except UserError:
            if self.state(name) is None:
                raise

    def logs(self, name: str) -> str:
        with self._talking() as client, suppress(RuntimeError):  # any hiccup of a node's agent is a 500
            return client.get_job_logs(name)
        return ""

    def stop_command(self, name: str) -> str:
        return shlex.join(["ray", "job", "stop", "--address", self.address, name])
