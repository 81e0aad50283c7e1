"""A workspace whose models are a few ONNX nodes, so that the registry is tested without training."""

import hashlib
import json
from dataclasses import replace
from itertools import count

import numpy as np
import onnx
import pytest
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

_numbers = count()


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
        files = {f"{number}.png": png(picture(number, 32, 32)) for number in range(30)}
        labels = np.array([[0.0, 0, 20, 20]]), np.zeros(1, np.int64), np.zeros(1, bool)
        samples = [Sample(key, hashlib.sha256(file).hexdigest(), 32, 32, *labels) for key, file in files.items()]
        self.dataset = Dataset(name, ("人",), (1,), tuple(samples), lambda sample: files[sample.name])
        write_shards(self.dataset, self.workspace.shards)
        self.split(range(10))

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


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """Shared, because making one takes seconds."""
    return tmp_path_factory.mktemp("store")


@pytest.fixture
def new_bench(store, monkeypatch):
    """Each has a dataset, and so a registered model, of its own, under a name that MLflow's queries must quote."""
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.chdir(store)
    return lambda: Bench(store, f"Ann's 夜 (set {next(_numbers)})")


@pytest.fixture
def bench(new_bench):
    return new_bench()
