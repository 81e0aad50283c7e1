"""What KubeRay 1.7's operator does beyond its schemas: the rules that it checks, and the pods that it makes."""

import re
from copy import deepcopy

from packaging.version import Version
from ruamel.yaml import YAML

from tests.manifests import of_kind

LONGEST_NAME = {"RayCluster": 53, "RayJob": 47}
SUBMISSION_MODES = ("K8sJobMode", "HTTPMode", "InteractiveMode", "SidecarMode")


def cluster_spec(document):
    return document["spec"] if document["kind"] == "RayCluster" else document["spec"].get("rayClusterSpec")


def _cluster_rules(spec):
    head, workers = spec["headGroupSpec"], spec.get("workerGroupSpecs", [])
    scaling, options = spec.get("enableInTreeAutoscaling"), spec.get("autoscalerOptions", {})
    for group in (head, *workers):
        pod, start = group["template"]["spec"], group.get("rayStartParams", {})
        yield "a group has a container", pod["containers"]
        yield "labels are not start parameters", "labels" not in start
        yield (
            "resources are given once",
            not (group.get("resources") and start.keys() & {"num-cpus", "num-gpus", "memory", "resources"}),
        )
        if scaling and options.get("version") == "v2":
            yield "autoscaler v2 restarts no pod", pod.get("restartPolicy", "Never") == "Never"
    for group in workers:
        yield "replicas are in order", 0 <= group["minReplicas"] <= group["maxReplicas"]
        yield "an autoscaled group is not suspended", not (scaling and group.get("suspend"))
    variables = {entry["name"] for each in head["template"]["spec"]["containers"][:1] for entry in each.get("env", [])}
    yield "the autoscaler is chosen once", not ("version" in options and "RAY_enable_autoscaler_v2" in variables)
    yield "Redis is set through its options", not variables & {"RAY_REDIS_ADDRESS", "REDIS_USERNAME"}
    yield "the idle timeout is not negative", options.get("idleTimeoutSeconds", 0) >= 0
    yield "no feature gate is needed", not spec.keys() & {"networkPolicy", "tlsOptions", "historyServerOptions"}
    if spec.get("authOptions", {}).get("mode") == "token":
        yield "a token needs Ray 2.52", Version(spec.get("rayVersion", "0")) >= Version("2.52")


def _job_rules(spec):
    mode, retries = spec.get("submissionMode", "K8sJobMode"), spec.get("backoffLimit", 0)
    shuts_down, cluster = spec.get("shutdownAfterJobFinishes"), spec.get("rayClusterSpec", {})
    yield "the submission mode exists", mode in SUBMISSION_MODES
    yield "a job has a cluster", cluster or spec.get("clusterSelector")
    yield "suspending needs a shutdown", shuts_down or not spec.get("suspend")
    yield "a TTL needs a shutdown", shuts_down or not spec.get("ttlSecondsAfterFinished")
    yield "retries are not negative", retries >= 0
    yield "a deadline is positive", spec.get("activeDeadlineSeconds", 1) > 0
    yield "the runtime environment is a mapping", isinstance(YAML().load(spec.get("runtimeEnvYAML", "{}")), dict)
    yield "a job's cluster has no upgrade strategy", "upgradeStrategy" not in cluster
    yield "a job cannot use Kubernetes' tokens", not cluster.get("authOptions", {}).get("enableK8sTokenAuth")
    if spec.get("clusterSelector"):
        yield "a selected cluster is not suspended or replaced", not (spec.get("suspend") or retries)
    if mode == "InteractiveMode":
        yield "an interactive job is not retried", not retries
    if template := spec.get("submitterPodTemplate"):
        yield "a sidecar has no pod template", mode != "SidecarMode"
        yield "the submitter suits a Job", template["spec"].get("restartPolicy") in ("Never", "OnFailure")


def broken_rules(document):
    """Why a RayCluster or RayJob that the API server accepts would never run."""
    name = document["metadata"]["name"]
    rules = [
        ("the name is short enough", len(name) <= LONGEST_NAME[document["kind"]]),
        ("the name suits a Service", re.fullmatch("[a-z]([-a-z0-9]*[a-z0-9])?", name)),
    ]
    if document["kind"] == "RayJob":
        rules += _job_rules(document["spec"])
    if spec := cluster_spec(document):
        rules += _cluster_rules(spec)
    return {rule for rule, holds in rules if not holds}


def _only(source, *keys):
    return {key: source[key] for key in keys if key in source}


def _operator_templates(document):
    spec = deepcopy(cluster_spec(document))
    head, options = spec["headGroupSpec"]["template"], spec["autoscalerOptions"]
    containers = head["spec"]["containers"]
    overrides = _only(options, "image", "env", "envFrom", "resources", "securityContext", "volumeMounts")
    containers.append({"name": "autoscaler", "image": containers[0]["image"]} | overrides)
    yield "head", head
    for group in spec["workerGroupSpecs"]:
        pod = group["template"]["spec"]
        inherited = _only(pod["containers"][0], "image", "env", "securityContext", "volumeMounts")
        share = {"cpu": "200m", "memory": "256Mi"}
        waiter = {"name": "wait-gcs-ready", "resources": {"requests": share, "limits": share}} | inherited
        pod.setdefault("initContainers", []).append(waiter)
        yield group["groupName"], group["template"]
    if document["kind"] == "RayJob":
        default = {"spec": {"containers": [{"name": "ray-job-submitter", "image": containers[0]["image"]}]}}
        yield "submitter", deepcopy(document["spec"].get("submitterPodTemplate", default))


def pods(documents):
    """Every pod that Kubernetes or the operator would make, by name."""
    templates = {}
    for document in of_kind(documents, "Deployment", "StatefulSet"):
        template = templates[document["metadata"]["name"]] = deepcopy(document["spec"]["template"])
        for claim in document["spec"].get("volumeClaimTemplates", []):
            name = claim["metadata"]["name"]
            template["spec"]["volumes"].append({"name": name, "persistentVolumeClaim": {"claimName": name}})
    for document in of_kind(documents, "RayCluster", "RayJob"):
        templates |= {f"{document['metadata']['name']}-{part}": each for part, each in _operator_templates(document)}
    return {
        name: {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": template.get("metadata", {}) | {"name": name, "namespace": "lowlight"},
            "spec": template["spec"],
        }
        for name, template in templates.items()
    }


def containers(pod):
    return pod["spec"]["containers"] + pod["spec"].get("initContainers", [])
