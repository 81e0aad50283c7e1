"""Hands the pipeline to Kubeflow, as a file or as a run."""

import json
import os
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from urllib3.exceptions import HTTPError

from components.errors import UserError
from components.files import replacing
from pipeline.kubeflow.definition import SERVICE_ACCOUNT
from pipeline.kubeflow.extra import kubeflow_extra

with kubeflow_extra("Kubeflow"):
    import kfp
    from kfp_server_api import ApiException

_TOKEN_VARIABLE = "KF_PIPELINES_TOKEN"


def write_pipeline(pipeline: Any, path: Path) -> None:
    with replacing(path) as scratch:
        kfp.compiler.Compiler().compile(pipeline, str(scratch))


def start_run(pipeline: Any, arguments: dict[str, Any], host: str, namespace: str, experiment: str) -> None:
    """kfp prints the addresses of the experiment and the run."""
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # that it needs a v2 backend
            client = kfp.Client(host, namespace=namespace, existing_token=os.environ.get(_TOKEN_VARIABLE))
        client.create_run_from_pipeline_func(
            pipeline, arguments, experiment_name=experiment, namespace=namespace, service_account=SERVICE_ACCOUNT
        )
    except HTTPError as error:
        raise UserError(f"Kubeflow does not answer at {host}: {getattr(error, 'reason', error)}") from error
    except ApiException as error:
        cause = f"{error.status} {error.reason}"
        with suppress(ValueError, KeyError, TypeError):
            cause = json.loads(error.body)["message"]
        advice = f" Set {_TOKEN_VARIABLE} to a token that it accepts." if error.status == 401 else ""
        raise UserError(f"Kubeflow at {host} refused the run: {cause.rstrip('.')}.{advice}") from error
