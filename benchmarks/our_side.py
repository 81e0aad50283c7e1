"""Our side of each row, with no Ray, MLflow or DVC: `python -m benchmarks.our_side TASK SETTINGS_JSON`."""

import json
import sys
import time
from pathlib import Path
from typing import Any

import torch

from components.data.cache import decode_dataset
from components.data.dataset import Dataset
from components.data.shards import open_shards
from components.data.split_file import read_split
from components.evaluation.inference import detect_images
from components.evaluation.scoring import mean_average_precision
from components.hardware import best_device, keep_freed_memory
from components.lighting import LightingRanges
from components.serving.runtime import OnnxDetector
from components.training.checkpoints import load_checkpoint
from components.training.config import TrainConfig
from components.training.job import TrainingJob
from components.training.journal import STATUS_FILE
from components.training.loop import train as train_job
from components.training.loop import validate
from components.training.recipe import resolve_recipe
from components.training.store import RunStore
from models.architecture import NAMED
from models.weights import save_weights


class _TimedStore(RunStore):
    first_step: float | None = None

    def write_json(self, name: str, value: Any) -> None:
        if name == STATUS_FILE and "losses" in value:
            self.first_step = self.first_step or value["time"]
        super().write_json(name, value)


def _subset(data: str, subset: str) -> Dataset:
    return open_shards(Path(data, "shards")).select(read_split(Path(data, "split.json"))[subset])


def train(folder: str, data: str, model: str, score: bool, **config: Any) -> dict[str, Any]:
    settings, architecture, device = TrainConfig(**config), NAMED[model], best_device()
    recipe = resolve_recipe(settings, architecture, LightingRanges(), seed=0, demo=False, gpus=device.type == "cuda")
    subsets = _subset(data, "train"), _subset(data, "val")
    job = TrainingJob(architecture, recipe, *subsets, Path(folder, "decoded"), device, settings.compile)
    store, ends = _TimedStore(f"{folder}/run"), []
    train_job(job, store, lambda _: ends.append(time.time()))

    final = load_checkpoint(store)
    assert final is not None
    trained = final.model(model, architecture, job.train, recipe.image_size)
    save_weights(weights := Path(folder, "model.safetensors"), trained)
    result = {"first_step": store.first_step, "epoch_ends": ends, "weights": str(weights)}
    result["step_speeds"] = [record.images_per_second for record in final.progress.history]
    if score:
        test = _subset(data, "test")
        decoded = decode_dataset(test, recipe.image_size, job.cache_folder)
        result["map50"], result["map50_95"] = validate(trained.detector, test, decoded, device)
    return result


def evaluate(folder: str, exported: str, data: str) -> dict[str, Any]:
    """As the evaluate stage does on a CPU, for one split."""
    detector, started = OnnxDetector(exported, threads=1), time.time()
    keep_freed_memory()
    test = _subset(data, "test")
    decoded = decode_dataset(test, detector.image_size, Path(folder, "decoded"))
    mean_average_precision(test, detect_images(detector, test, decoded, torch.device("cpu")))
    return {"seconds": time.time() - started}


if __name__ == "__main__":
    task, values = sys.argv[1], json.loads(sys.argv[2])
    Path(values["folder"], "result.json").write_text(json.dumps(globals()[task](**values)))
