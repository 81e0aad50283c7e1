"""How Ray Train's workers meet. PyTorch's usual rendezvous listens on every interface, with no token."""

import socket
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import ray
import torch.distributed as dist
from ray.train.backend import Backend
from ray.train.torch import TorchConfig

_TIMEOUT = timedelta(minutes=30)
_listening: list[dist.Store] = []  # in the first worker, between two calls


def _listen(workers: int) -> tuple[str, int]:
    """On the address that Ray's own traffic uses."""
    host = ray.util.get_node_ip_address()
    listener = socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    port = listener.getsockname()[1]
    options = {"timeout": _TIMEOUT, "wait_for_workers": False, "master_listen_fd": listener.detach()}
    _listening.append(dist.TCPStore(host, port, workers, is_master=True, **options))  # type: ignore[arg-type]
    return host, port


def _join(backend: str, meeting: str | tuple[str, int], rank: int, workers: int) -> None:
    store: dist.Store
    if isinstance(meeting, str):
        store = dist.FileStore(meeting, workers)
    else:
        store = _listening.pop() if rank == 0 else dist.TCPStore(*meeting, workers, timeout=_TIMEOUT)
    dist.init_process_group(backend, timeout=_TIMEOUT, world_size=workers, rank=rank, store=store)


class _Backend(Backend):
    share_cuda_visible_devices = True

    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        if (workers := len(worker_group)) > 1:
            meeting = backend_config.file or worker_group.execute_single(0, _listen, workers)
            given = backend_config.backend, meeting
            ray.get([worker_group.execute_single_async(rank, _join, *given, rank, workers) for rank in range(workers)])


@dataclass
class ProcessGroup(TorchConfig):
    file: str | None = None  # for workers on one machine, which then open no port

    @property
    def backend_cls(self) -> type[Backend]:
        return _Backend
