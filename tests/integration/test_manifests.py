"""The overlays, and the commands in their manual, against a real API server with KubeRay's schemas."""

import base64
import json
import os
import re
from importlib.metadata import version
from textwrap import dedent

import pytest

from pipeline.environment import _NO_TRAFFIC
from pipeline.training.site import NODES_VARIABLE, declared_nodes
from tests.kuberay import broken_rules, cluster_spec, containers, pods
from tests.manifests import OVERLAYS, ROOT, SECRETS, container_environment, named, of_kind, rendered
from tests.servers import require, succeeded

pytestmark = pytest.mark.cluster


def from_manual(words):
    """The one code block of the manual that holds `words`."""
    blocks = re.findall(r"^ *```\w*\n(.*?)^ *```", (ROOT / "docs/kubernetes.md").read_text(), re.S | re.M)
    (block,) = (block for block in blocks if words in block)
    return dedent(block)


@pytest.fixture(scope="module")
def overlays(tmp_path_factory, missing):
    """Each that is shipped, and the GPU one as the manual tells users to complete it."""
    require(missing, "kubectl")
    folder = tmp_path_factory.mktemp("mine")
    text = from_manual("kind: Kustomization").replace("../gpu", os.path.relpath(OVERLAYS / "gpu", folder))
    text = text.replace("../../base", os.path.relpath(OVERLAYS.parent / "base", folder))
    (folder / "kustomization.yaml").write_text(text.replace("REGISTRY", "team").replace("BUCKET", "bucket"))
    return {"cpu-small": rendered("cpu-small"), "gpu": rendered("gpu"), "mine": rendered(folder)}


@pytest.fixture(params=["cpu-small", "gpu", "mine"])
def documents(request, overlays):
    return overlays[request.param]


def dry_run(kubernetes, documents):
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": list(documents)})
    strictly = ["--dry-run=server", "--validate=strict", "--warnings-as-errors"]
    return kubernetes.kubectl("apply", *strictly, "--filename=-", input=text)


def test_the_api_server_accepts_the_overlay_and_admits_its_pods(kubernetes, documents):
    made = pods(documents)
    assert {"mlflow", "postgres", "ray-head", "train-head", "train-submitter", "tune-submitter"} < made.keys()
    accepted = succeeded(dry_run(kubernetes, [*documents, *made.values()]))
    assert len(accepted.splitlines()) == len(documents) + len(made)


def test_a_misspelt_field_and_the_operators_own_defaults_are_refused(kubernetes):
    job = named(rendered("cpu-small"), "RayJob", "train")
    del job["spec"]["submitterPodTemplate"], cluster_spec(job)["autoscalerOptions"]["securityContext"]
    for name in ("train-submitter", "train-head"):
        assert 'violates PodSecurity "restricted' in dry_run(kubernetes, [pods([job])[name]]).stderr
    cluster_spec(job)["headGroupSpec"]["template"]["spec"]["containers"][0]["resource"] = {}
    assert "unknown field" in dry_run(kubernetes, [job]).stderr


def test_the_operator_would_run_them(documents):
    cluster, *jobs = of_kind(documents, "RayCluster", "RayJob")
    assert [broken_rules(document) for document in (cluster, *jobs)] == [set()] * 3
    assert cluster["spec"]["rayVersion"] == version("ray")
    assert cluster["spec"]["authOptions"] == {"mode": "token"}
    for job in jobs:
        assert cluster_spec(job) == cluster["spec"]
        assert job["spec"]["suspend"] and job["spec"]["backoffLimit"] > 0


@pytest.mark.parametrize(
    ("path", "value", "rule"),
    [
        ("metadata.name", "x" * 48, "the name is short enough"),
        ("metadata.name", "1st", "the name suits a Service"),
        ("spec.submissionMode", "K8sJob", "the submission mode exists"),
        ("spec.submissionMode", "SidecarMode", "a sidecar has no pod template"),
        ("spec.shutdownAfterJobFinishes", False, "suspending needs a shutdown"),
        ("spec.clusterSelector", {"ray.io/cluster": "ray"}, "a selected cluster is not suspended or replaced"),
        ("spec.rayClusterSpec.rayVersion", "2.9.0", "a token needs Ray 2.52"),
        ("spec.rayClusterSpec.headGroupSpec.template.spec.restartPolicy", "Always", "autoscaler v2 restarts no pod"),
    ],
)
def test_a_mistake_that_the_schema_allows_breaks_a_rule(kubernetes, path, value, rule):
    section = job = named(rendered("cpu-small"), "RayJob", "train")
    *keys, last = path.split(".")
    for key in keys:
        section = section[key]
    section[last] = value
    succeeded(dry_run(kubernetes, [job]))
    assert broken_rules(job) == {rule}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(("overlay", "workers"), [("cpu-small", ("cpu", 2, 2, None)), ("gpu", ("gpu", 4, 14, 2))])
def test_ray_understands_the_cluster(overlays, overlay, workers):
    from ray.autoscaler._private.kuberay.autoscaling_config import _derive_autoscaling_config_from_ray_cr
    from ray.scripts.scripts import start

    cluster = named(overlays[overlay], "RayCluster", "ray")
    kinds = _derive_autoscaling_config_from_ray_cr(cluster)["available_node_types"]
    sizes = [(name, kind["max_workers"], *map(kind["resources"].get, ("CPU", "GPU"))) for name, kind in kinds.items()]
    assert sizes == [("headgroup", 0, 0, None), workers]
    for group in (cluster["spec"]["headGroupSpec"], *cluster["spec"]["workerGroupSpecs"]):
        flags = start.make_context("start", [f"--{name}={value}" for name, value in group["rayStartParams"].items()])
        (shared,) = (each for each in group["template"]["spec"]["volumes"] if each["name"] == "shared-memory")
        assert flags.params["object_store_memory"] < int(shared["emptyDir"]["sizeLimit"].removesuffix("Gi")) * 2**30


def test_containers_are_pinned_bounded_and_probed(documents):
    for name, pod in pods(documents).items():
        for container in containers(pod):
            image, tag = container["image"].split(":")
            assert re.match(r"\d+\.\d+", tag) and (not image.endswith("lowlight") or tag == version("lowlight-yolo"))
            assert {"cpu", "memory"} <= container["resources"]["requests"].keys()
            assert "memory" in container["resources"]["limits"]
        assert name.endswith("submitter") or {"readinessProbe", "livenessProbe"} <= containers(pod)[0].keys()


def test_nothing_is_exposed_and_no_manifest_holds_a_secret(documents):
    assert not of_kind(documents, "Secret", "Ingress", "Gateway", "HTTPRoute", "ClusterRole", "ClusterRoleBinding")
    assert not re.search("NodePort|LoadBalancer|externalIPs|enableIngress", json.dumps(documents))
    assert not re.search(r"://[^/\s\"]*:[^/\s\"]*@", json.dumps(documents)), "a password in an address"
    plain = {key for each in of_kind(documents, "ConfigMap") for key in each["data"]}
    for pod in pods(documents).values():
        assert pod["spec"]["automountServiceAccountToken"] is False
        plain |= {entry["name"] for each in containers(pod) for entry in each.get("env", []) if "value" in entry}
    assert not [name for name in plain if re.search("PASS|SECRET|TOKEN|KEY", name)]


def test_ray_pods_get_what_a_job_needs_and_no_more(overlays):
    documents = overlays["cpu-small"]
    head, worker = (
        container_environment(documents, containers(pods(documents)[name])[0]) for name in ("train-head", "train-cpu")
    )
    assert worker.items() >= (_NO_TRAFFIC | SECRETS["s3-credentials"] | {"AWS_ENDPOINT_URL": "http://s3:8333"}).items()
    assert dict(head.items() - worker.items()) == SECRETS["mlflow-login"]


def test_the_gpu_overlay_assumes_no_bucket_or_keys_and_the_manual_completes_it(overlays):
    (server,) = containers(pods(overlays["gpu"])["mlflow"])
    with pytest.raises(KeyError, match="MLFLOW_ARTIFACTS_DESTINATION"):
        container_environment(overlays["gpu"], server)
    assert container_environment(overlays["mine"], server)["MLFLOW_ARTIFACTS_DESTINATION"] == "s3://bucket/mlflow"
    everything = [container for pod in pods(overlays["mine"]).values() for container in containers(pod)]
    assert {each["image"].split(":")[0] for each in everything} == {"team/lowlight", "postgres"}
    secrets = [source.get("secretRef", {}) for each in everything for source in each.get("envFrom", [])]
    assert {secret.get("optional") for secret in secrets if secret.get("name") == "s3-credentials"} == {True}
    assert named(overlays["mine"], "RayCluster", "ray")["spec"]["workerGroupSpecs"][0]["maxReplicas"] == 8


def test_accounts_may_do_what_they_need_and_no_more(kubernetes):
    def may(account, *request):
        name = f"--as=system:serviceaccount:lowlight:{account}"
        return kubernetes.kubectl("auth", "can-i", name, "--namespace=lowlight", *request).stdout

    for request in ("create rayjobs", "get rayjobs", "list pods", "get pods --subresource=log"):
        assert may("lowlight-pipeline", *request.split()) == "yes\n"
    for request in ("get secrets", "patch rayjobs", "create pods --subresource=exec", "create rayjobs -n default"):
        assert may("lowlight-pipeline", *request.split()) == "no\n"
    everyone = may("unknown", "--list")
    assert "/healthz" in everyone and may("lowlight-pipeline", "--list") != everyone
    for account in ("default", "mlflow", "ray-head", "ray-worker"):
        assert may(account, "--list") == everyone


def test_secrets_are_generated_once(kubernetes):
    def create(overlay):
        succeeded(kubernetes.run(ROOT / "k8s/create-secrets.sh", overlay))
        stored = json.loads(succeeded(kubernetes.kubectl("get", "secrets", "--namespace=lowlight", "--output=json")))
        return {
            secret["metadata"]["name"]: {key: base64.b64decode(value).decode() for key, value in secret["data"].items()}
            for secret in stored["items"]
        }

    assert kubernetes.run(ROOT / "k8s/create-secrets.sh", "small").returncode == 2
    first, second = create("gpu"), create("cpu-small")
    assert second == first | {"s3-credentials": second["s3-credentials"]} != first
    assert {name: set(keys) for name, keys in second.items()} == {name: set(keys) for name, keys in SECRETS.items()}
    values = [value for keys in second.values() for key, value in keys.items() if "USERNAME" not in key]
    assert len(set(values)) == len(values) and all(re.fullmatch("[0-9a-f]{40}", value) for value in values)


def test_the_manual_starts_a_copy_of_a_template(kubernetes):
    def spec_of(name):
        found = kubernetes.kubectl("get", "rayjob", name, "--namespace=lowlight", "--output=json")
        return json.loads(succeeded(found))["spec"]

    script = from_manual("kubectl patch --local").replace("$(lowlight pack)", "s3://dvc/code.zip")
    succeeded(kubernetes.run("bash", "-euo", "pipefail", "-c", script))
    copy, template = spec_of("train-1"), spec_of("train")
    succeeded(kubernetes.kubectl("delete", "rayjob", "train-1", "--namespace=lowlight"))
    assert template["suspend"]
    assert copy == template | {"suspend": False, "runtimeEnvYAML": "working_dir: s3://dvc/code.zip"}


def test_jobs_are_told_how_far_each_cluster_can_grow(overlays):
    for documents in overlays.values():
        for document in of_kind(documents, "RayCluster", "RayJob"):
            spec = cluster_spec(document)
            [head], groups = spec["headGroupSpec"]["template"]["spec"]["containers"], spec["workerGroupSpecs"]
            limits = [group["template"]["spec"]["containers"][0]["resources"]["limits"] for group in groups]
            assert declared_nodes(container_environment(documents, head)[NODES_VARIABLE])[1:] == [
                {"CPU": int(limit["cpu"]), "GPU": limit.get("nvidia.com/gpu", 0)}
                for group, limit in zip(groups, limits, strict=True)
                for _ in range(group["maxReplicas"])
            ]
