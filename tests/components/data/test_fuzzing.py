"""Damaged files are read or refused with a message, and never crash. LOWLIGHT_FUZZ_ROUNDS makes the run longer."""

import json
import os
import random
import re
import shutil

import numpy as np
import pytest

from components.errors import UserError
from tests.dataset_files import coco_json, picture, read, voc_xml, write

ROUNDS = int(os.environ.get("LOWLIGHT_FUZZ_ROUNDS", "40"))
IMAGES = {"images/a.png": picture(20, 10, kind="PNG"), "images/b.png": picture(20, 10, 1, "PNG")}
YOLO = {"labels/a.txt": "0 0.5 0.5 0.2 0.4\n1 0.1 0.1 0.5 0.2 0.3 0.9\n", "labels/b.txt": "1 0.5 0.5 1 1\n"}
COCO = coco_json({"a.png": [(1, 1, 1, 5, 5), (3, 2, 2, 4, 4)], "images/b.png": []}, {1: "car", 3: "dog"}, (20, 10))
COCO["annotations"][0] |= {"bbox": [], "segmentation": [[1, 1, 5, 1, 3, 4]]}
COCO["annotations"][1] |= {"attributes": {"rotation": 10}}
COCO["images"][0] |= {"attributes": {"weather": "rain"}, "subset": "val"}
SEEDS = {
    "yolo": {"data.yaml": "path: .\ntrain: a/list.txt\nval: [images]\nnc: 2\nnames:\n  0: car\n  1: dog\n", **YOLO}
    | {"a/list.txt": "./images/a.png\n"},
    "attributes": {"classes.txt": "car\ndog\n", "attributes.csv": 'image,weather\na.png,"rain"\nb,fog\n', **YOLO},
    "coco": {"labels.json": json.dumps(COCO)},
    "voc": {"Annotations/a.xml": voc_xml([("car", 1, 1, 5, 5)], (20, 10)), "labelmap.txt": "car:::\n"}
    | {"Annotations/c.xml": voc_xml([], (20, 10), "b.png"), "ImageSets/Main/train.txt": "a\nb\n"},
    "exdark": {"a.png.txt": "% bbGt version=3\nCar 1 1 5 5 0 0 0 0 0 0 0\n", "imageclasslist.txt": "a.png 5 2 1 1\n"},
    "darkface": {"label/a.txt": "2\n1 1 5 5\n2 2 6 6\n"},
}
TOKENS = [
    *b'-1 0 1e999 1e11 1e-320 NaN null true [] {} [[]] "" "." "/" .. * &a *a ? : , " < > % \\ ~ !!x \\ud800'.split(),
    *(
        b"",
        b"\0",
        b"\n",
        b"\r",
        b"\xff",
        "٣²".encode(),
        b"9" * 5000,
        b"[" * 2000,
        b'"\\ud800"',
        b"{[a]: b}",
        b"<object/>",
    ),
]


def mutated(content, rng):
    for _ in range(rng.choice((1, 1, 2, 4))):
        words = list(re.finditer(rb'"[^"]*"|\[[^][]*\]|[\w.]+', content))
        start = rng.randrange(len(content) + 1)
        start, end = rng.choice(words).span() if words and rng.random() < 0.7 else (start, start + rng.randrange(9))
        new = rng.choice([rng.choice(TOKENS)] * 3 + [content[start:end] * 2, rng.randbytes(end - start)])
        content = content[:start] + new + (content[end:] if rng.random() < 0.95 else b"")
    return content


def read_or_refuse(source):
    try:
        reading = read(source)
    except UserError as error:
        str(error).encode()
        return
    dataset = reading.dataset
    json.dumps([dataset.classes, [dict(s.attributes) for s in dataset.samples]], ensure_ascii=False).encode()
    reading.problems.listing().encode()
    assert len(set(dataset.classes)) == len(set(dataset.category_ids)) == len(dataset.classes)
    for sample in dataset.samples:
        low, high = sample.boxes_xyxy[:, :2], sample.boxes_xyxy[:, 2:]
        assert np.all((low >= 0) & (low < high) & (high <= (sample.width, sample.height)))
        assert np.all((sample.labels >= 0) & (sample.labels < len(dataset.classes)))


@pytest.mark.parametrize("name", SEEDS)
def test_label_files(tmp_path, name):
    rng, files = random.Random(name), SEEDS[name]
    read(write(tmp_path, IMAGES | files))
    for _ in range(ROUNDS):
        victim = rng.choice(list(files))
        read_or_refuse(write(tmp_path, files | {victim: mutated(files[victim].encode(), rng)}))


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_archives(tmp_path, kind):
    rng = random.Random(kind)
    archive = tmp_path / shutil.make_archive(
        tmp_path / "set", kind, write(tmp_path / "files", IMAGES | SEEDS["darkface"])
    )
    content = archive.read_bytes()
    for _ in range(ROUNDS):
        damaged = bytearray(content)
        for _ in range(rng.choice((1, 2, 8))):
            damaged[rng.randrange(len(damaged))] = rng.choice((0, 255, rng.randrange(256)))
        archive.write_bytes(damaged)
        read_or_refuse(archive)
