"""The same images for both sides: as shards for us, and as a YOLO folder for the peer."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from components.data.config import DataConfig
from components.data.dataset import SUBSETS, Dataset
from components.data.opening import open_source
from components.data.shards import open_shards, write_shards
from components.data.split import split_dataset
from components.data.split_config import SplitConfig
from components.data.split_file import Split, read_split, write_split
from components.evaluation.detections import Detections
from components.evaluation.scoring import mean_average_precision


@dataclass(frozen=True)
class Inputs:
    folder: Path

    @property
    def peer_data(self) -> Path:
        return self.folder / "data.yaml"

    def dataset(self, subset: str) -> Dataset:
        return open_shards(self.folder / "shards").select(read_split(self.folder / "split.json")[subset])

    def part(self, folder: Path, **counts: int) -> "Inputs":
        """A seeded sample of each subset."""
        rng, whole = np.random.default_rng(0), read_split(self.folder / "split.json")
        split = {subset: sorted(rng.permutation(whole[subset])[: counts[subset]].tolist()) for subset in SUBSETS}
        dataset = open_shards(self.folder / "shards").select(name for names in split.values() for name in names)
        return _write(folder, dataset, split)

    def write_for_peer(self) -> None:
        """Files are named by their position in the subset, which the peer's results then give back."""
        for subset in SUBSETS:
            dataset, images, labels = (
                self.dataset(subset),
                *(self.folder / kind / subset for kind in ("images", "labels")),
            )
            for folder in (images, labels):
                folder.mkdir(parents=True, exist_ok=True)
            for position, sample in enumerate(dataset.samples):
                (images / f"{position}{Path(sample.name).suffix}").write_bytes(dataset.encoded(sample))
                corners = sample.boxes_xyxy.reshape(-1, 2, 2) / (sample.width, sample.height)
                rows = np.column_stack([sample.labels, corners.mean(1), corners[:, 1] - corners[:, 0]])
                np.savetxt(labels / f"{position}.txt", rows[~sample.crowd], ["%d"] + ["%.6f"] * 4)
        folders = {subset: f"images/{subset}" for subset in SUBSETS}
        self.peer_data.write_text(json.dumps({"path": str(self.folder), "names": dataset.classes, **folders}))

    def score_peer(self, results: str) -> float:
        """Test mAP50, by our evaluator. The peer counts categories from 1."""
        rows = json.loads(Path(results).read_text())
        boxes = np.array([row["bbox"] for row in rows], np.float32).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        image, score, category = (np.array([row[key] for row in rows]) for key in ("image_id", "score", "category_id"))
        return mean_average_precision(self.dataset("test"), Detections(image, boxes, score, category - 1))[0]


def _write(folder: Path, dataset: Dataset, split: Split) -> Inputs:
    write_shards(dataset, folder / "shards")
    write_split(folder / "split.json", split)
    return Inputs(folder)


def read_inputs(source: str, ratio: str, folder: Path) -> Inputs:
    with open_source(replace(DataConfig(), source=source), Path.cwd()) as reading:
        split = split_dataset(reading.dataset, ratio, SplitConfig(), 0, reading.signatures).names
        return _write(folder, reading.dataset, split)
