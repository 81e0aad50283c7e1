"""Runs in the peer's environment, and calls it as its users do: `python peer_side.py TASK SETTINGS_JSON`."""

import json
import os
import shutil
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.font_manager import findfont
from ultralytics import YOLO, settings

ON_GPU = torch.cuda.is_available()


def _with_all_cores(model: YOLO) -> YOLO:
    """The peer leaves one core idle unless it is told otherwise once it has started."""
    for event in ("on_train_start", "on_val_start", "on_predict_start"):
        model.add_callback(event, lambda _: torch.set_num_threads(os.cpu_count() or 1))
    return model


def _warmed_up(weights: str) -> YOLO:
    model = _with_all_cores(YOLO(weights, "detect"))
    model.predict(np.zeros((480, 640, 3), np.uint8), imgsz=640, device="cpu")
    return model


def train(folder: str, data: str, best: bool, score: bool, **arguments: Any) -> dict[str, Any]:
    model, steps, ends = YOLO("yolov8n.yaml"), [], []
    if best:
        _with_all_cores(model)
        arguments |= {"cache": "ram", "deterministic": False, "plots": False}
        arguments |= {"compile": True, "amp": "bf16", "workers": os.cpu_count()} if ON_GPU else {}
    model.add_callback("on_train_batch_end", lambda _: steps.append(time.time()))
    model.add_callback("on_fit_epoch_end", lambda _: ends.append(time.time()))
    model.train(data=data, project=folder, name="run", exist_ok=True, pretrained=False, optimizer="SGD", **arguments)
    result = {"first_step": steps[0], "epoch_ends": ends[: arguments["epochs"]]}
    result["weights"] = weights = str(Path(folder, "run", "weights", "last.pt"))
    if score:
        YOLO(weights).val(data=data, split="test", save_json=True, project=folder, name="test", exist_ok=True)
        result["detections"] = str(Path(folder, "test", "predictions.json"))
    return result


def export(folder: str, weights: str) -> dict[str, Any]:
    return {"weights": str(YOLO(weights).export(format="onnx", imgsz=640, dynamic=True, device="cpu"))}


def predict(folder: str, weights: str, images: str) -> dict[str, Any]:
    model = _warmed_up(weights)
    started = time.time()
    for _ in model.predict(images, imgsz=640, stream=True, device="cpu"):
        pass
    return {"seconds": time.time() - started}


def evaluate(folder: str, weights: str, data: str) -> dict[str, Any]:
    model = _warmed_up(weights)
    started = time.time()
    model.val(data=data, split="test", imgsz=640, plots=False, project=folder, device="cpu")
    return {"seconds": time.time() - started}


if __name__ == "__main__":
    settings.update(sync=False, mlflow=False, dvc=False, raytune=False)
    # The peer downloads this font for its plots unless it is there.
    shutil.copy(findfont("DejaVu Sans"), Path(os.environ["YOLO_CONFIG_DIR"], "Ultralytics", "Arial.ttf"))
    task, values = sys.argv[1], json.loads(sys.argv[2])
    Path(values["folder"], "result.json").write_text(json.dumps(globals()[task](**values)))
