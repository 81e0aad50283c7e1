"""The pipeline's two inputs. Everyone who can see a run can read them, and pods must reach what they name."""

import json
from dataclasses import asdict, replace
from typing import NamedTuple
from urllib.parse import urlsplit

from components.data.sources import NAMED
from components.errors import UserError
from components.training.config import named_weights
from pipeline.params import Params

DEFAULT_TEMPLATE = "rayjob://lowlight/train"
_UNUSED_SECTIONS = ("tune", "study")
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


class Inputs(NamedTuple):
    params: str  # the text of a params.yaml
    remote: dict[str, str]  # the settings of a DVC remote


def _check_address(key: str, address: str, schemes: tuple[str, ...], remedy: str) -> None:
    try:
        parts = urlsplit(address)
    except ValueError as error:
        raise UserError(f"{key} is not a valid address. {remedy}") from error
    # Before any message that repeats the address.
    if parts.scheme and ("@" in parts.netloc or parts.query):
        raise UserError(f"{key} holds a login or a query, which Kubeflow would store and show with the run. {remedy}")
    if parts.scheme not in schemes or parts.hostname in _THIS_MACHINE:
        raise UserError(f"{key} is {address}, which Kubeflow's pods cannot reach. {remedy}")


def _check(params: Params, remote: dict[str, str]) -> None:
    if params.data.source.lower() not in NAMED:
        remedy = "Copy the dataset to S3, and name its s3:// address."
        _check_address("data.source", params.data.source, ("s3", "https", "http"), remedy)
    if init := named_weights(params.train.init):
        _check_address("train.init", init, ("models",), "Name a registered model, as in models:/NAME@champion.")
    if storage := params.cluster.own_storage:
        _check_address("cluster.storage", storage, ("s3",), "Use auto, or an s3:// address.")
    remedy = "Run `dvc remote add --default storage s3://BUCKET/FOLDER`."
    _check_address("The DVC remote", remote.get("url", ""), ("s3",), remedy)
    if endpoint := remote.get("endpointurl"):
        remedy = "Keep it on this machine with `dvc remote modify --local`; pods then use their AWS_ENDPOINT_URL."
        _check_address("The DVC remote's endpointurl", endpoint, ("https", "http"), remedy)


def template_of(params: Params) -> str:
    """Any other address is this machine's way to a cluster, and would leave a pod to train by itself."""
    address = params.cluster.submits_to or ""
    return address if address.startswith("rayjob://") else DEFAULT_TEMPLATE


def pipeline_inputs(params: Params, remote: dict[str, str]) -> Inputs:
    """The text has every value and no comment. It is one line of JSON, which is YAML and fits a form's field."""
    _check(params, remote)
    values = asdict(replace(params, cluster=replace(params.cluster, address=template_of(params))))
    text = json.dumps({key: values[key] for key in values if key not in _UNUSED_SECTIONS}, ensure_ascii=False)
    # On the way to a pod, Kubernetes would expand $(NAME), and Argo {{name}}. Both can only stand inside strings.
    return Inputs(text.replace("$", r"\u0024").replace("{{", r"\u007b\u007b"), remote)
