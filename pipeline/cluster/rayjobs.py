"""Jobs that KubeRay runs, each on a cluster of its own, as copies of a suspended RayJob."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any

from urllib3.exceptions import HTTPError

from components.errors import UserError
from pipeline.cluster.jobs import JobState, cause_in
from pipeline.kubeflow.extra import kubeflow_extra
from pipeline.kubeflow.template_address import split_address
from pipeline.schema import parse_yaml

with kubeflow_extra("A rayjob:// address"):
    from kubernetes import client, config

_SECONDS_FOR_A_REPLY = 60
# By jobDeploymentStatus. KubeRay writes Retrying, never Failed, while backoffLimit allows another try.
_ENDED = ("Complete", "Failed", "ValidationFailed")
_WAITING = {
    "": "waiting for the KubeRay operator",
    "Initializing": "waiting for its Ray cluster",
    "Retrying": "starting again on a new Ray cluster",
    "Suspending": "suspended",
    "Suspended": "suspended",
}


def job_state(job: dict[str, Any]) -> JobState:
    status = job.get("status", {})
    deployment, outcome = status.get("jobDeploymentStatus", ""), status.get("jobStatus")
    cause = cause_in(status.get("message", ""))
    if deployment in _ENDED:
        if outcome == "SUCCEEDED":
            return JobState("succeeded", "")
        return JobState("stopped" if outcome == "STOPPED" else "failed", cause or status.get("reason", ""))
    if job["metadata"].get("deletionTimestamp"):
        return JobState("stopped", "its RayJob is being deleted")
    if deployment == "Initializing":
        conditions = status.get("rayClusterStatus", {}).get("conditions", [])
        troubles = (("ReplicaFailure", "True"), ("HeadPodReady", "False"))
        cause = "; ".join(each["message"] for each in conditions if (each["type"], each["status"]) in troubles)
    if deployment in _WAITING:
        return JobState("running", ": ".join(filter(None, [_WAITING[deployment], cause])))
    # In these two cases the operator leaves the rest of the status as it was.
    if status.get("jobStatusCheckFailureStartTime"):
        return JobState("running", "waiting for its Ray head, which does not answer")
    if not outcome:
        return JobState("running", "waiting for its submitter pod")
    return JobState("running", cause if outcome == "PENDING" else "")


def _api_client() -> client.ApiClient:
    settings, kubeconfig = client.Configuration(), os.environ.get("KUBECONFIG")
    try:
        if "KUBERNETES_SERVICE_HOST" in os.environ and not kubeconfig:
            config.load_incluster_config(client_configuration=settings)
        else:
            config.load_kube_config(kubeconfig or "~/.kube/config", client_configuration=settings)
    except config.ConfigException as error:
        raise UserError(f"A rayjob:// address needs a kubeconfig, or a pod's service account: {error}") from error
    return client.ApiClient(settings)


class RayJobs:
    def __init__(self, address: str, upload: Callable[[Path], str]) -> None:
        self.address, self._upload = address, upload
        self.namespace, self.template = split_address(address)
        api = _api_client()
        self._objects, self._core = client.CustomObjectsApi(api), client.CoreV1Api(api)
        self._kind = ("ray.io", "v1", self.namespace, "rayjobs")

    @contextmanager
    def _talking(self, *harmless: HTTPStatus) -> Iterator[dict[str, int]]:
        """Yields the options of a request. A reply with a `harmless` status only ends the block."""
        try:
            yield {"_request_timeout": _SECONDS_FOR_A_REPLY}
        except HTTPError as error:
            cause = getattr(error, "reason", error)
            raise ConnectionError(f"Kubernetes does not answer for {self.address} ({cause})") from error
        except client.ApiException as error:
            if error.status in harmless:
                return
            cause = error.reason
            with suppress(ValueError, KeyError, TypeError):
                cause = json.loads(error.body)["message"]
            if not 400 <= error.status < 500 or error.status == HTTPStatus.TOO_MANY_REQUESTS:
                raise ConnectionError(f"Kubernetes does not answer for {self.address} ({cause})") from error
            raise UserError(f"Kubernetes refused a request for {self.address}: {cause}") from error

    def _get(self, name: str) -> dict[str, Any] | None:
        with self._talking(HTTPStatus.NOT_FOUND) as options:
            return self._objects.get_namespaced_custom_object(*self._kind, name, **options)
        return None

    def state(self, name: str) -> JobState | None:
        return job_state(job) if (job := self._get(name)) else None

    def submit(self, name: str, entrypoint: str, folder: Path, variables: dict[str, str]) -> None:
        if (template := self._get(self.template)) is None:
            raise UserError(
                f"The namespace {self.namespace} has no RayJob {self.template} to copy. "
                "Install KubeRay and apply an overlay of k8s/, or name another in cluster.address."
            )
        working_dir = self._upload(folder)
        for text in (working_dir, *variables.values()):
            if {"$", "`"} & set(text):
                raise UserError(f"KubeRay would pass {text} through a shell, so it cannot hold $ or `.")
        environment = parse_yaml(template["spec"].get("runtimeEnvYAML", ""), f"runtimeEnvYAML of {self.address}") or {}
        environment |= {"working_dir": working_dir, "env_vars": (environment.get("env_vars") or {}) | variables}
        changes = {"jobId": name, "suspend": False, "entrypoint": entrypoint}
        job = {
            "apiVersion": template["apiVersion"],
            "kind": template["kind"],
            "metadata": {"name": name, "labels": template["metadata"].get("labels", {})},
            "spec": template["spec"] | changes | {"runtimeEnvYAML": json.dumps(environment, ensure_ascii=False)},
        }
        with self._talking(HTTPStatus.CONFLICT) as options:
            self._objects.create_namespaced_custom_object(*self._kind, job, **options)

    def logs(self, name: str) -> str:
        """Of the newest submitter pod, which prints the job's output from its start."""
        with self._talking() as options:
            pods = self._core.list_namespaced_pod(self.namespace, label_selector=f"job-name={name}", **options).items
        if not pods:
            return ""
        newest = max(pods, key=lambda pod: pod.metadata.creation_timestamp).metadata.name
        # The pod has not started, has gone, or is on a node that is lost. The job's state says what follows.
        with self._talking(HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND, HTTPStatus.INTERNAL_SERVER_ERROR) as options:
            reply = self._core.read_namespaced_pod_log(newest, self.namespace, _preload_content=False, **options)
            return reply.data.decode(errors="replace")
        return ""

    def stop_command(self, name: str) -> str:
        return f"kubectl delete rayjob --namespace {self.namespace} {name}"
