"""The overlays in k8s/ as kubectl renders them, and what a kubelet would give their containers."""

import json
import secrets
import subprocess
from functools import cache
from pathlib import Path

from ruamel.yaml import YAML

ROOT = Path(__file__).parent.parent
OVERLAYS = ROOT / "k8s" / "overlays"


def _random(*keys):
    return {key: secrets.token_hex(20) for key in keys}


# What k8s/create-secrets.sh makes, for the servers that the tests run without Kubernetes.
SECRETS = {
    "postgres": _random("POSTGRES_PASSWORD"),
    "mlflow-server": _random("MLFLOW_FLASK_SERVER_SECRET_KEY", "MLFLOW_CRYPTO_KEK_PASSPHRASE"),
    "mlflow-login": {"MLFLOW_TRACKING_USERNAME": "lowlight"} | _random("MLFLOW_TRACKING_PASSWORD"),
    "s3-credentials": _random("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
}


@cache
def _as_json(folder):
    done = subprocess.run(["kubectl", "kustomize", folder], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.dumps(list(YAML(typ="safe").load_all(done.stdout)))


def rendered(overlay):
    """The documents of an overlay, given by name or by absolute path. They are the caller's to change."""
    return json.loads(_as_json(OVERLAYS / overlay))


def of_kind(documents, *kinds):
    return [document for document in documents if document["kind"] in kinds]


def named(documents, kind, name):
    (document,) = (document for document in of_kind(documents, kind) if document["metadata"]["name"] == name)
    return document


def container_environment(documents, container):
    """The variables that a container's `envFrom` and `env` give it, with the cluster's own host names."""

    def settings(name):
        return named(documents, "ConfigMap", name)["data"]

    variables = {}
    for source in container.get("envFrom", []):
        if "secretRef" in source:
            variables |= SECRETS[source["secretRef"]["name"]]
        else:
            variables |= settings(source["configMapRef"]["name"])
    for entry in container.get("env", []):
        if "value" in entry:
            variables[entry["name"]] = entry["value"]
        else:
            ((kind, reference),) = entry["valueFrom"].items()
            values = SECRETS[reference["name"]] if kind == "secretKeyRef" else settings(reference["name"])
            variables[entry["name"]] = values[reference["key"]]
    return variables
