"""Small datasets on disk, as labelling tools write them."""

import io
import json
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np
import pytest
from PIL import Image

from components.data.config import DataConfig
from components.data.dataset import Dataset, Sample
from components.data.opening import open_source
from components.errors import UserError


def picture(width=100, height=50, seed=0, kind="JPEG", orientation=None):
    pixels = np.random.default_rng(seed).integers(0, 90, (height, width, 3), np.uint8)
    exif, file = Image.Exif(), io.BytesIO()
    if orientation:
        exif[0x0112] = orientation
    Image.fromarray(pixels).save(file, kind, exif=exif)
    return file.getvalue()


def write(folder, files):
    """A value is bytes, text, what JSON can hold, or ... for a 100×50 picture."""
    for seed, (name, content) in enumerate(files.items()):
        if content is ...:
            content = picture(seed=seed)
        elif not isinstance(content, str | bytes):
            content = json.dumps(content)
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def read(source, **options):
    with open_source(DataConfig(str(source), **options), Path.cwd()) as reading:
        return reading


def refusal(source, **options):
    with pytest.raises(UserError) as caught:
        read(source, **options)
    return str(caught.value)


def boxes(reading):
    """Sample name -> [(class, x1, y1, x2, y2)]."""
    dataset = reading.dataset
    return {
        sample.name: [
            (dataset.classes[label], *box)
            for label, box in zip(sample.labels, sample.boxes_xyxy.round(6).tolist(), strict=True)
        ]
        for sample in dataset.samples
    }


def subsets(reading):
    return {sample.name: sample.subset for sample in reading.dataset.samples}


def found(reading, kind):
    return [str(problem) for problem in reading.problems.of(kind)]


def voc_xml(objects, size=(100, 50), file_name="x.jpg", inside=""):
    """One object a line, from line 4."""
    rows = "".join(
        f"<object><name>{escape(name)}</name>{inside}<bndbox><xmin>{x1}</xmin><ymin>{y1}</ymin>"
        f"<xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>\n"
        for name, x1, y1, x2, y2 in objects
    )
    return (
        f"<annotation>\n<filename>{escape(file_name)}</filename>\n"
        f"<size><width>{size[0]}</width><height>{size[1]}</height><depth>3</depth></size>\n{rows}</annotation>\n"
    )


def coco_json(images, categories, size=(100, 50)):
    """`images` maps a file name to [(category id, x, y, width, height)]; `categories` maps ids to names."""
    rows = [(image_id, row) for image_id, rows in enumerate(images.values()) for row in rows]
    return {
        "images": [
            {"id": image_id, "file_name": name, "width": size[0], "height": size[1]}
            for image_id, name in enumerate(images)
        ],
        "annotations": [
            {"id": at, "image_id": image_id, "category_id": row[0], "bbox": list(row[1:]), "iscrowd": 0}
            for at, (image_id, row) in enumerate(rows)
        ],
        "categories": [{"id": category_id, "name": name} for category_id, name in categories.items()],
    }


def generated_dataset(seed, count, classes, boxes_each, sides=(8, 48), pictures=None):
    """Noise with boxes at random. `pictures` bounds how many different images are encoded."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(*sides, (pictures or count, 2)).tolist()
    encoded = [picture(*size, seed=at, kind="PNG") for at, size in enumerate(sizes)]
    samples = []
    for at in range(count):
        width, height = sizes[at % len(sizes)]
        total = int(rng.integers(*boxes_each)) if at else boxes_each[1] - 1
        low = rng.uniform(0, 0.5, (total, 2))
        boxes_xyxy = (np.hstack([low, low + rng.uniform(0.3, 0.5, (total, 2))]) * [width, height, width, height]).round(
            2
        )
        name, labels = f"cam {at % 3}/frame.{at // 3:06d}.png", rng.integers(0, len(classes), total)
        subset, digest = ("train", "val", "test")[rng.integers(3)], str(at % len(sizes))
        samples.append(Sample(name, digest, width, height, boxes_xyxy, labels, np.zeros(total, bool), subset=subset))
    ids = tuple(range(1, len(classes) + 1))
    return Dataset("generated", tuple(classes), ids, tuple(samples), lambda sample: encoded[int(sample.digest)])


def _rows(sample):
    return zip(sample.labels.tolist(), sample.boxes_xyxy.tolist(), strict=True)


def as_yolo(dataset):
    yield "data.yaml", f"train: images/train\nval: images/val\nnames: {json.dumps(dataset.classes)}\n"
    for s in dataset.samples:
        yield f"images/{s.subset}/{s.name}", dataset.encoded(s)
        rows = (
            f"{label} {(x1 + x2) / 2 / s.width:.6f} {(y1 + y2) / 2 / s.height:.6f} "
            f"{(x2 - x1) / s.width:.6f} {(y2 - y1) / s.height:.6f}\n"
            for label, (x1, y1, x2, y2) in _rows(s)
        )
        yield f"labels/{s.subset}/{s.name.rpartition('.')[0]}.txt", "".join(rows)


def as_coco(dataset):
    for subset in ("train", "val", "test"):
        samples = [sample for sample in dataset.samples if sample.subset == subset]
        images = {
            s.name: [(label + 1, x1, y1, round(x2 - x1, 6), round(y2 - y1, 6)) for label, (x1, y1, x2, y2) in _rows(s)]
            for s in samples
        }
        document = coco_json(images, dict(enumerate(dataset.classes, 1)))
        for entry, sample in zip(document["images"], samples, strict=True):
            entry.update(width=sample.width, height=sample.height)
            yield f"{subset}2017/{sample.name}", dataset.encoded(sample)
        yield f"annotations/instances_{subset}2017.json", json.dumps(document)


def as_voc(dataset):
    lists = {}
    for s in dataset.samples:
        lists.setdefault(s.subset, []).append(stem := s.name.rpartition(".")[0])
        objects = [(dataset.classes[label], *box) for label, box in _rows(s)]
        yield f"JPEGImages/{s.name}", dataset.encoded(s)
        yield f"Annotations/{stem}.xml", voc_xml(objects, (s.width, s.height), s.name)
    for subset, stems in lists.items():
        yield f"ImageSets/Main/{subset}.txt", "\n".join(stems)


WRITERS = {"yolo": as_yolo, "coco": as_coco, "voc": as_voc}
