"""The commands that users wait for before training starts, and how they grow with the data."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import psutil

from benchmarks.inputs import Inputs
from benchmarks.processes import lowlight, measure, print_table, spread
from components.data.coco_export import to_coco
from components.data.dataset import Sample
from components.data.shards import open_shards

_EMPTY_RAY_JOB = """
import sys, time
from pipeline.environment import keep_local
from pipeline.training.site import this_machine
keep_local()
with this_machine().running(1) as site:
    from pipeline.training.ray_train import trainer
    path = sys.argv[1]
    trainer(lambda _: open(path, "w").write(str(time.time())) and None, {}, 1, site.seat(1), site).fit()
"""
_TRAIN = ["train", "yolov8n", "--fresh", "--set", "train.image_size=160", "--set", "train.recipe=paper"]


def prepare(folder: Path, source: str, split: str = "8:1:1") -> list[float]:
    """A workspace up to `train`, and the seconds of each stage."""
    lowlight(folder.parent, "init", folder)
    (folder / "params.yaml").write_text(json.dumps({"data": {"source": source, "split": split}}))
    return [lowlight(folder, stage).seconds for stage in ("download", "split", "augment")]


def _watch_training(folder: Path, *arguments: str, whole: bool) -> tuple[float, float, float]:
    """Seconds to the first step and to the end, and the peak in GB of memory that is not the mapped cache."""
    started, first_step, peak = time.time(), 0.0, 0.0
    command = [sys.executable, "-m", "pipeline", *_TRAIN, *arguments]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            memory = psutil.Process(process.pid).memory_info()
            peak = max(peak, (memory.rss - memory.shared) / 1e9)
            for path in folder.glob(".lowlight/runs/*/status.json"):
                if not first_step and path.stat().st_mtime > started and "losses" in (text := path.read_text()):
                    first_step = json.loads(text)["time"] - started
                    if not whole:
                        process.terminate()
            time.sleep(0.1)
    if process.returncode if whole else not first_step:
        sys.exit(f"{' '.join(command)} failed in {folder}")
    return first_step, time.time() - started, peak


def stages(scratch: Path, source: str, repeats: int) -> None:
    times = [prepare(scratch / f"stages-{repeat}", source) for repeat in range(repeats)]
    rows = [[name, spread(column, 1)] for name, *column in zip(("download", "split", "augment"), *times, strict=True)]
    rows.append(["all three", spread([sum(run) for run in times], 1)])
    empty, ours = [], []
    for repeat in range(repeats):
        run = measure([sys.executable, "-c", _EMPTY_RAY_JOB, scratch / "reached"], scratch)
        empty.append(float((scratch / "reached").read_text()) - run.started)
        ours.append(_watch_training(scratch / f"stages-{repeat}", whole=False)[0])
    rows += [["An empty Ray Train job, to its first line", spread(empty, 1)]]
    rows += [["`lowlight train` at 160 px, nothing cached, to the end of its first step", spread(ours, 1)]]
    print_table("Stages", ["", "Seconds"], rows)


def _write_enlarged(inputs: Inputs, folder: Path, times: int) -> None:
    """As a COCO folder. Each copy is shifted around by its own amount, so that it is no duplicate."""
    dataset = open_shards(inputs.folder / "shards")
    folder.mkdir()

    def copies(numbered: tuple[int, Sample]) -> list[Sample]:
        position, sample = numbered
        image, made = dataset.image(sample)[..., ::-1], []
        for copy in range(times):
            shift = np.random.default_rng([position, copy]).integers(image.shape[:2])
            made.append(replace(sample, name=f"{copy}x{position}y.jpg"))
            cv2.imwrite(str(folder / made[-1].name), np.roll(image, tuple(shift), (0, 1)))
        return made

    with ThreadPoolExecutor() as pool:
        samples = tuple(sample for made in pool.map(copies, enumerate(dataset.samples)) for sample in made)
    (folder / "annotations.json").write_text(json.dumps(to_coco(replace(dataset, samples=samples))))


def scale(scratch: Path, inputs: Inputs, split: str) -> None:
    rows = []
    for times in (1, 10):
        images, workspace = scratch / f"images-{times}", scratch / f"scale-{times}"
        _write_enlarged(inputs, images, times)
        preparing = prepare(workspace, str(images), split)
        _, seconds, peak = _watch_training(workspace, "--in-process", "--set", "train.epochs=1", whole=True)
        rows.append([f"{times}×", *(f"{value:.1f}" for value in (*preparing, seconds, peak))])
    header = ["", "download, s", "split, s", "augment, s", "One epoch at 160 px, s", "Its own memory, GB"]
    print_table("Ten times the data", header, rows)
