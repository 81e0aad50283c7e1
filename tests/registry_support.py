"""A workspace whose models are a few ONNX nodes, so that the registry is tested without training."""

import hashlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import requests
from typer.testing import CliRunner

from components.data.dataset import Dataset, Sample
from components.data.shards import write_shards
from components.data.split_file import write_split
from components.files import write_json
from components.serving.runtime import FORMAT_VERSION, METADATA_KEY
from pipeline import tracking
from pipeline.cli import app
from pipeline.registry.decisions import history
from pipeline.registry.store import Registry
from pipeline.workspace import Workspace
from tests.detection_samples import picture, png


def _fixed_box(width, weights):
    """Finds a box of `width` × 20 in every picture. The true one is 20 × 20."""
    graph = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        fixed (float[1, 3, h, w] images) => (float[1, 1, 4] boxes_xyxy, float[1, 1, 1] scores) {{
            boxes_xyxy = Constant <value = float[1, 1, 4] {{0, 0, {width}, 20}}> ()
            scores = Constant <value = float[1, 1, 1] {{0.5}}> ()
        }}""")
    metadata = {"format_version": FORMAT_VERSION, "classes": ["人"], "image_size": 32, "confidence": 0.25}
    metadata["weights_sha256"] = hashlib.sha256(weights).hexdigest()
    onnx.helper.set_model_props(graph, {METADATA_KEY: json.dumps(metadata)})
    return graph.SerializeToString()


class Bench:
    def __init__(self, root, name):
        self.workspace = Workspace(root)
        self.registry = Registry(tracking.connect(self.workspace), name)
        variants = "variants: {a: {}, b: {}, c: {}}\nmodels: [a, b]\nevaluate: {resamples: 100, timed_images: 1}\n"
        self.workspace.params.write_text(variants + "registry: {gate: {max_slowdown: null, gamma: []}}\n")
        self.download({f"{number}.png": png(picture(number, 32, 32)) for number in range(30)})
        self.split(range(10))

    def download(self, files):
        labels = np.array([[0.0, 0, 20, 20]]), np.zeros(1, np.int64), np.zeros(1, bool)
        samples = [Sample(key, hashlib.sha256(file).hexdigest(), 32, 32, *labels) for key, file in files.items()]
        self.dataset = Dataset(self.registry.name, ("人",), (1,), tuple(samples), lambda sample: files[sample.name])
        write_shards(self.dataset, self.workspace.shards)

    def split(self, train):
        chosen = [self.dataset.samples[position] for position in train]
        self.train = replace(self.dataset, samples=tuple(chosen))
        self.val = replace(self.dataset, samples=tuple(each for each in self.dataset.samples if each not in chosen))
        names = [[each.name for each in part.samples] for part in (self.train, self.val)]
        write_split(self.workspace.split, {"train": names[0], "val": names[1], "test": []})

    def evaluated(self, name, width, run_id="0" * 32):
        """Write what `train` and `evaluate` would. A `width` nearer to 20 is a better model."""
        files, weights = self.workspace.model(name), f"{name} {width}".encode()
        data_hash = hashlib.sha256((self.train.fingerprint + self.val.fingerprint).encode()).hexdigest()
        write_json(files.run, {"run_id": run_id, "data_hash": data_hash, "settings": {"recipe": "fast", "epochs": 1}})
        files.weights.write_bytes(weights)
        files.onnx.write_bytes(_fixed_box(width, weights))
        scores = {"map50": 1, "map50_95": width / 20}
        cost = dict.fromkeys(("parameters", "gflops", "size_mb", "latency_ms"), width)
        results = {"format_version": 1, "val": scores, "test": scores | {"map50_95": 1 / width}, "cost": cost}
        write_json(files.evaluation / "results.json", results)

    def add(self, name, width):
        self.evaluated(name, width)
        self.run("register", name)

    def run(self, *arguments, status=0):
        result = CliRunner().invoke(app, list(arguments), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.stdout

    def decisions(self):
        return sorted((past.number, past.version, past.action, past.other) for past in history(self.registry))

    def state(self):
        """All that MLflow holds of the registered model, times included."""
        model, versions = self.registry.model(), self.registry.versions()
        return model.aliases, model.tags, {n: (v.tags, v.source, v.last_updated_timestamp) for n, v in versions.items()}


@contextmanager
def mlflow_server(arguments, health, folder, environment):
    """Runs `mlflow ARGUMENTS` on loopback, and yields its address once `health` answers."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url, command = f"http://127.0.0.1:{port}", ["mlflow", *arguments, "--host", "127.0.0.1", "--port", str(port)]
    environment = environment | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    server = subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True)
    try:
        deadline = time.monotonic() + 400
        while True:
            assert server.poll() is None and time.monotonic() < deadline, "the server did not start"
            try:
                requests.get(url + health, timeout=400).raise_for_status()
                break
            except requests.ConnectionError:
                time.sleep(0.3)
        yield url
    finally:
        if server.poll() is None:
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
