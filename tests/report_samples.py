"""Evaluated models for the report's tests, and a reader for its page."""

from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement

from components.evaluation.matching import match
from components.evaluation.summary import summarise
from components.report.contents import Contents, Model
from tests.detection_samples import picture, png

COST = {"parameters": 3_000_000, "gflops": 8.1, "enhancer_parameters": 0, "size_mb": 12, "runtime": "ONNX Runtime"}
HISTORY = [
    {"epoch": 1, "loss_box": 3, "loss_class": float("nan"), "loss_dfl": 2},
    {"epoch": 2, "loss_box": 2, "loss_class": 1, "loss_dfl": 1, "val_map50": 0.4, "val_map50_95": 0.2},
]


def with_pixels(dataset):
    encoded = png(picture(0, 64, 48))
    return replace(dataset, encoded=lambda sample: encoded)


def evaluated(name, dataset, detections, confidence=0.3, **cost):
    """A model whose validation and test results both come from these detections."""
    matches = match(dataset, detections)
    summary = summarise(dataset, matches, confidence, 100, 0)
    results = {
        "format_version": 1,
        "classes": list(dataset.classes),
        "image_size": 96,
        "confidence": confidence,
        "cost": COST | {"latency_ms": 10} | cost,
        "conditions": {"gamma": [{"value": 1, "map50": summary["map50"]}, {"value": 3, "map50": 0}], "contrast": []},
        "val": summary,
        "test": summary,
    }
    run = {"run_id": "0" * 32, "best_epoch": 2, "settings": {"recipe": "fast", "batch_size": 8}}
    return Model(name, Path(), run, HISTORY, results, matches)


def contents(dataset, models, **changes):
    return replace(Contents(models, with_pixels(dataset), 100, False, 0, "map50_95", 100, 0), **changes)


class _Tree(HTMLParser):
    def __init__(self):
        super().__init__()
        self.open = [Element("root")]

    def handle_starttag(self, tag, attributes):
        self.open.append(SubElement(self.open[-1], tag, {key: value or "" for key, value in attributes}))
        if tag in ("meta", "link", "br", "img", "input"):
            self.open.pop()

    def handle_endtag(self, tag):
        assert self.open.pop().tag == tag

    def handle_data(self, data):
        SubElement(self.open[-1], "#text").text = data


def parse(page):
    tree = _Tree()
    tree.feed(page)
    (root,) = tree.open
    return root


def text(element):
    return " ".join(" ".join(element.itertext()).split())


def cells(table):
    return [[text(cell) for cell in row if cell.tag != "#text"] for row in table.findall("tbody/tr")]
