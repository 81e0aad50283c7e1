"""`make bench`: lowlight and Ultralytics in turn, on the same images. Run it on a quiet machine."""

import argparse
import os
import platform
import tempfile
from functools import cache
from pathlib import Path

import torch

from benchmarks import commands, inference, training
from benchmarks.inputs import Inputs, read_inputs
from benchmarks.processes import Sides

QUICK = ["throughput", "inference", "stages"]
ROWS = [*QUICK, "accuracy", "commands", "scale", "full"]


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    data = os.environ.get("LOWLIGHT_TEST_DATA")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=QUICK)
    parser.add_argument("--source", default=str(Path(data, "exdark-640").resolve()) if data else "exdark")
    parser.add_argument("--split", default="official")
    parser.add_argument("--peer-python", type=Path, default=Path(".lowlight/peer/bin/python"))
    parser.add_argument("--repeats", type=int, default=3, help="timed epochs, or timed runs, of each row")
    parser.add_argument("--size", type=int, default=640, help="of the throughput row")
    parser.add_argument("--images", type=int, help="training images of the throughput row: 48, or all on a GPU")
    parser.add_argument("--fast-epochs", type=int, nargs="+", default=[6, 24], help="of the accuracy row")
    parser.add_argument("--model", default="dark-yolo", help="of the full run")
    parser.add_argument("--recipe", default="paper", help="of the full run")
    return parser.parse_args()


def _run(arguments: argparse.Namespace, scratch: Path) -> None:
    sides, rows, on_gpu = Sides(scratch, arguments.peer_python.absolute()), arguments.rows, torch.cuda.is_available()
    device = torch.cuda.get_device_name() if on_gpu else f"{os.cpu_count()} {platform.machine()} cores"
    print(f"# {device}, PyTorch {torch.__version__}, {Path(arguments.source).name}")

    @cache
    def whole() -> Inputs:
        return read_inputs(arguments.source, arguments.split, scratch / "whole")

    if "throughput" in rows or "inference" in rows:
        count = arguments.images or (10**9 if on_gpu else 48)
        part = whole().part(scratch / "part", train=count, val=count // 8, test=200)
        part.write_for_peer()
        for batch in (16, 64) if on_gpu else (16,):
            trained = training.throughput(sides, part, arguments.size, batch, 1 + arguments.repeats, compiled=on_gpu)
        if "inference" in rows:
            inference.inference(sides, part, trained, arguments.repeats)
    if "accuracy" in rows:
        whole().write_for_peer()
        training.accuracy(sides, whole(), arguments.fast_epochs)
    if "full" in rows:
        training.full_run(sides, whole(), arguments.model, arguments.recipe)
    if "commands" in rows:
        commands.commands(scratch)
    if "stages" in rows or "scale" in rows:
        from benchmarks import stages  # it needs the whole stack

        if "stages" in rows:
            stages.stages(scratch, arguments.source, arguments.repeats)
        if "scale" in rows:
            stages.scale(scratch, whole(), arguments.split)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="lowlight-bench-") as folder:
        _run(_arguments(), Path(folder))
