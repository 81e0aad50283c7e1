"""The Kubeflow pipeline. Only a component's own text travels to its pod, so each one imports its step."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any, NamedTuple

from pipeline.kubeflow.extra import kubeflow_extra
from pipeline.kubeflow.inputs import Inputs

with kubeflow_extra("Kubeflow"):
    from kfp import dsl, kubernetes

# The names that k8s/ gives.
SERVICE_ACCOUNT = "lowlight-pipeline"
_SETTINGS, _MLFLOW_LOGIN, _S3_CREDENTIALS = "lowlight-settings", "mlflow-login", "s3-credentials"
_USER = 1000
_RETRIED_FOR = timedelta(days=30)


class _Size(NamedTuple):
    cpu_request: str
    cpu_limit: str
    memory_request: str
    memory_limit: str


_WORKING, _WATCHING = _Size("1", "4", "2Gi", "8Gi"), _Size("100m", "1", "512Mi", "2Gi")


def prepare(params: str, remote: dict, models: list) -> str:
    """Download, split and augment the data, push it, and pack the workspace."""
    from pipeline.kubeflow import steps

    return steps.prepare(params, remote, models)


def train(pack: str, model: str) -> None:
    """Start one model's RayJob, or reattach to it, and wait until it ends."""
    from pipeline.kubeflow import steps

    steps.train(pack, model)


def register(pack: str, report: dsl.Output[dsl.HTML]) -> None:
    """Evaluate and register every model, and write the report."""
    from pathlib import Path

    from pipeline.kubeflow import steps

    steps.register(pack, Path(report.path))


def promote(pack: str, reasons: dsl.Output[dsl.Markdown]) -> str:
    """Put the challenger before the gate."""
    from pathlib import Path

    from pipeline.kubeflow import steps

    return steps.promote(pack, Path(reasons.path))


def _same(*names: str) -> dict[str, str]:
    return {name: name for name in names}


def _task(function: Callable[..., Any], image: str, size: _Size, **arguments: Any) -> dsl.PipelineTask:
    task = dsl.component(function, base_image=image, install_kfp_package=False)(**arguments)
    # The source and the champion change behind the same inputs. The commands know what is already done.
    task.set_caching_options(False)
    task.set_retry(num_retries=2, backoff_duration="60s")
    task.set_cpu_request(size.cpu_request).set_cpu_limit(size.cpu_limit)
    task.set_memory_request(size.memory_request).set_memory_limit(size.memory_limit)
    kubernetes.add_pod_label(task, "lowlight/client", "true")
    # Argo does not retry a pod that was deleted, as an autoscaler does to one that only waits.
    kubernetes.add_pod_annotation(task, "cluster-autoscaler.kubernetes.io/safe-to-evict", "false")
    kubernetes.set_security_context(task, run_as_user=_USER, run_as_group=_USER, run_as_non_root=True)
    kubernetes.use_config_map_as_env(task, _SETTINGS, _same("MLFLOW_TRACKING_URI"))
    kubernetes.use_secret_as_env(task, _MLFLOW_LOGIN, _same("MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD"))
    # AWS itself needs no endpoint, and a cloud role no keys.
    aws_settings = _same("AWS_ENDPOINT_URL", "AWS_DEFAULT_REGION", "AWS_EC2_METADATA_DISABLED")
    kubernetes.use_config_map_as_env(task, _SETTINGS, aws_settings, optional=True)
    keys = _same("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
    kubernetes.use_secret_as_env(task, _S3_CREDENTIALS, keys, optional=True)
    return task


def build_pipeline(image: str, models: tuple[str, ...], defaults: Inputs) -> Any:
    @dsl.pipeline(name="lowlight")
    def lowlight(params: str = defaults.params, remote: dict = defaults.remote) -> str:
        """Prepare the data, train each model as a RayJob, evaluate, register and promote.

        Args:
            params: The text of a params.yaml.
            remote: The DVC remote's url, and any other settings that are not secret.
        """
        pack = _task(prepare, image, _WORKING, params=params, remote=remote, models=list(models)).output
        # Not a ParallelFor, which kfp's local runner cannot put before another step.
        trained = [
            _task(train, image, _WATCHING, pack=pack, model=model).set_display_name(f"train {model}")
            for model in models
        ]
        registered = _task(register, image, _WORKING, pack=pack).after(*trained)
        return _task(promote, image, _WORKING, pack=pack).after(registered).outputs["Output"]

    # kfp allows at most an hour from a step's first start, after which Argo retries nothing and ends a retry.
    for task in lowlight.pipeline_spec.root.dag.tasks.values():
        task.retry_policy.backoff_max_duration.FromTimedelta(_RETRIED_FOR)
    return lowlight
