"""Runs the training loop under Ray Train, which supplies the workers and their process group."""

import logging
import uuid
from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import ray.train
import torch
from ray.train.backend import Backend
from ray.train.torch import TorchConfig, TorchTrainer, get_device

from components.training.progress import EpochRecord
from pipeline.training.worker import AfterEpoch, WorkOrder, hopeless, prepare_ray_process, work

_RESTARTS = 3
log = logging.getLogger(__name__)


def _join(backend: str, rendezvous: str, rank: int, workers: int) -> None:
    torch.distributed.init_process_group(backend, rendezvous, timedelta(minutes=30), workers, rank)


class _FileRendezvous(Backend):
    share_cuda_visible_devices = True

    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        workers = len(worker_group)
        meeting = backend_config.backend, backend_config.init_method
        ray.get([worker_group.execute_single_async(rank, _join, *meeting, rank, workers) for rank in range(workers)])


@dataclass
class _OneMachine(TorchConfig):
    """Workers meet through a file. PyTorch's usual rendezvous listens on every interface, with no token."""

    @property
    def backend_cls(self) -> type[Backend]:
        return _FileRendezvous


def _report(record: EpochRecord) -> None:
    ray.train.report(asdict(record))


def _run_worker(config: dict[str, Any]) -> None:
    prepare_ray_process(config["home"], config["threads"])
    work(config["order"], get_device(), config["after_epoch"])


def one_machine_trainer(
    function: Callable[[dict[str, Any]], None], config: dict[str, Any], workers: int, on_gpu: bool, scratch: Path
) -> TorchTrainer:
    # A new name each time: Ray resumes any run of the same name, and our own checkpoints decide that.
    name = uuid.uuid4().hex
    return TorchTrainer(
        function,
        train_loop_config=config,
        torch_config=_OneMachine("nccl" if on_gpu else "gloo", (scratch / f"{name}.rendezvous").as_uri()),
        scaling_config=ray.train.ScalingConfig(num_workers=workers, use_gpu=on_gpu),
        run_config=ray.train.RunConfig(name=name, storage_path=str(scratch)),
    )


def fit(
    order: WorkOrder, workers: int, on_gpu: bool, scratch: Path, cores: int, after_epoch: AfterEpoch = _report
) -> None:
    """Restarts are made here and not by Ray, which would also retry a mistake in the user's settings."""
    config = {"order": order, "home": Path.home(), "threads": max(1, cores // workers), "after_epoch": after_epoch}
    for restarts in range(_RESTARTS + 1):
        try:
            one_machine_trainer(_run_worker, config, workers, on_gpu, scratch).fit()
            return
        except ray.train.TrainingFailedError as error:
            for failure in getattr(error, "worker_failures", {}).values():
                if cause := hopeless(getattr(failure, "_base_exc", failure)):
                    raise cause from None
            if restarts == _RESTARTS:
                raise
            log.warning("A worker failed; continuing from the last checkpoint. %s", str(error).strip().splitlines()[-1])
