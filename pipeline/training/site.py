"""The machines that training may use: this one, or all that a Ray cluster can grow to."""

import json
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from components.errors import UserError
from components.hardware import usable_cores
from pipeline.environment import BRIEF_SPINNING, stop_like_ctrl_c
from pipeline.training.embedded_ray import TRAIN_SETTINGS, embedded_ray, init_quietly

Resources = Mapping[str, float]  # by Ray's names, CPU and GPU
NODES_VARIABLE = "LOWLIGHT_NODES"  # Ray's autoscaler does not tell a job how far it can grow
_MOST_NODES_OF_A_KIND = 256  # KubeRay's "no limit" is two thousand million


def room(nodes: Iterable[Resources], seat: Resources) -> int:
    """How many processes, each of which takes `seat`, the nodes hold."""
    return sum(min(int(node.get(kind, 0) / amount + 1e-6) for kind, amount in seat.items() if amount) for node in nodes)


@dataclass(frozen=True)
class Site:
    nodes: tuple[Resources, ...]
    wait_seconds: float  # for nodes, for storage, and for MLflow at a run's end
    is_cluster: bool = False
    scratch: Path | None = None  # of the embedded Ray, while it runs

    @property
    def gpus(self) -> int:
        return room(self.nodes, {"GPU": 1})

    @property
    def bookkeeping(self) -> str:
        """A folder for Ray Train's and Ray Tune's own small files, which nothing resumes from."""
        return str(self.scratch or Path(tempfile.gettempdir(), "lowlight-ray"))

    def check_holds(self, workers: int) -> None:
        """On this machine, workers without a GPU can share cores."""
        kind = "GPU" if self.gpus else "CPU"
        if workers > (most := room(self.nodes, {kind: 1})) and (self.gpus or self.is_cluster):
            place = "the cluster can have at most" if self.is_cluster else "this machine has"
            remedy = f", or list the nodes that an autoscaler adds in {NODES_VARIABLE}" * self.is_cluster
            raise UserError(
                f"{workers} worker(s) are asked for, and {place} {most} {kind}(s). Lower train.workers{remedy}."
            )

    def seat(self, count: int, per_gpu: int = 1) -> dict[str, float]:
        """What each of `count` training processes takes: a GPU with its share of cores, or as many cores as fit."""
        self.check_holds(-(-count // per_gpu) if self.gpus else count)
        if self.gpus:
            cores = min(node.get("CPU", 0) // (node["GPU"] * per_gpu) for node in self.nodes if node.get("GPU"))
            return {"CPU": cores, "GPU": 10_000 // per_gpu / 10_000}  # Ray counts in ten-thousandths
        sizes = range(int(max(node.get("CPU", 0) for node in self.nodes)), 0, -1)
        return {"CPU": next((size for size in sizes if room(self.nodes, {"CPU": size}) >= count), 1)}

    @contextmanager
    def running(self, processes: int) -> Iterator["Site"]:
        """With Ray started, if it is not a cluster's. Call it on the main thread: Ray ends with the calling one."""
        if self.is_cluster:
            yield self
            return
        with embedded_ray(max(int(self.nodes[0]["CPU"]), processes), self.gpus) as scratch:
            yield replace(self, scratch=scratch)


def this_machine(wait_seconds: float = 900) -> Site:
    return Site(({"CPU": usable_cores(), "GPU": torch.cuda.device_count()},), wait_seconds)


def declared_nodes(text: str) -> list[Resources]:
    """From worker groups, as in [{"count": 4, "CPU": 14, "GPU": 2}]. The head comes first, with nothing to give."""
    try:
        groups = [(int(each["count"]), float(each["CPU"]), float(each.get("GPU", 0))) for each in json.loads(text)]
    except (ValueError, KeyError, TypeError) as error:
        example = '[{"count": 4, "CPU": 14, "GPU": 2}]'
        raise UserError(f"{NODES_VARIABLE} must list the worker groups, as in {example}, and is {text}") from error
    return [
        {"CPU": cpus, "GPU": gpus}
        for count, cpus, gpus in [(1, 0, 0), *groups]
        for _ in range(min(count, _MOST_NODES_OF_A_KIND))
    ]


def join_cluster(variables: dict[str, str], wait_seconds: float) -> Site:
    """The cluster whose job this process is. Its workers get `variables`."""
    os.environ.update(TRAIN_SETTINGS)
    import ray

    spinning = {name: os.environ.get(name, value) for name, value in BRIEF_SPINNING.items()}
    os.environ["RAY_OVERRIDE_JOB_RUNTIME_ENV"] = "1"  # or Ray refuses a job that sets one of these itself
    init_quietly(runtime_env={"env_vars": spinning | variables})
    stop_like_ctrl_c()
    if declared := os.environ.get(NODES_VARIABLE):
        nodes = declared_nodes(declared)
    else:
        alive = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        nodes = [{kind: node.get(kind, 0) for kind in ("CPU", "GPU")} for node in alive]
    return Site(tuple(nodes), wait_seconds, is_cluster=True)
