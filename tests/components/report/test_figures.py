import base64
from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import torch

from components.data.coco_export import to_coco
from components.evaluation.detections import Detections
from components.report.charts import TOP, Chart, Series, round_ticks
from components.report.enhancement import darkest, respond
from components.report.gallery import gallery
from components.report.pictures import embedded
from components.serving.runtime import decode_image
from models.architecture import NAMED, Architecture
from models.detector import Detector
from tests.detection_samples import (
    coco_results,
    labelled,
    noisy_detections,
    picture,
    pictured,
    pycocotools_evaluation,
    sample,
    scenes,
)
from tests.report_samples import evaluated, with_pixels


def test_ticks_are_few_even_and_cover_the_data():
    for high in [0, 1, 100, 0.3, *np.exp(np.random.default_rng(0).uniform(-12, 12, 200))]:
        ticks = round_ticks(high)
        assert 2 <= len(ticks) <= 6
        assert ticks[0] == 0 and ticks[-1] >= high
        assert np.diff(ticks) == pytest.approx(ticks[1])
    assert round_ticks(2, least_step=1) == [0, 1, 2]
    assert round_ticks(98.1, low=94.3) == [94, 95, 96, 97, 98, 99]


def test_names_of_coinciding_points_stay_apart_and_inside():
    chart = Chart("", "", "", [Series(f"model {n}", "", [(5, 100)]) for n in range(6)], [0, 10])
    heights = [label.y for label in chart.labels()]
    assert min(heights) >= TOP
    assert all(abs(one - other) >= 14 for one, other in combinations(heights, 2))


def test_the_gallerys_verdicts_are_those_of_pycocotools():
    dataset = with_pixels(scenes(2))
    detections = noisy_detections(dataset, 2, noise=0.2)
    truth = to_coco(dataset)
    ids = [image["id"] for image in truth["images"]]
    reference = pycocotools_evaluation(truth, coco_results(detections[detections.score > np.float32(0.5)], ids))
    counts = np.zeros((len(ids), 3), int)
    for pair in reference.evalImgs:
        if pair and pair["aRng"] == reference.params.areaRng[0]:
            scored, matched = ~pair["dtIgnore"][0].astype(bool), pair["dtMatches"][0] > 0
            missed = (pair["gtMatches"][0] == 0) & (pair["gtIgnore"] == 0)
            counts[ids.index(pair["image_id"])] += missed.sum(), (scored & ~matched).sum(), (scored & matched).sum()

    worst = gallery(dataset, [evaluated("one", dataset, detections, confidence=0.5)]).worst
    drawn = [
        [sum(box.kind == kind for box in case.verdicts[0]) for kind in ("missed", "false", "found")] for case in worst
    ]
    assert drawn == counts[[case.position for case in worst]].tolist()
    assert [row[:2] for row in drawn] == sorted(counts[:, :2].tolist(), reverse=True)[:6]


def test_the_worst_images_are_followed_by_large_misses_and_disputed_objects():
    box = [10, 10, 60, 60]
    hard = [sample(f"hard {n}", [box], [0]) for n in range(6)]
    lesser = [sample("small", [box], [0], size=(900, 900)), sample("large", [box], [0], size=(90, 90))]
    dataset = with_pixels(labelled([sample("easy", [box], [0]), sample("disputed", [box], [0]), *hard, *lesser]))
    found = Detections(np.arange(2), np.float32([box, box]), np.float32([0.9, 0.9]), np.zeros(2, np.int64))
    shown = gallery(dataset, [evaluated("both", dataset, found), evaluated("first", dataset, found[:1])])
    assert [case.sample for case in shown.worst] == hard
    assert [case.sample.name for case in shown.overlooked] == ["large", "small"]
    (case,) = shown.disputed
    assert case.sample.name == "disputed"
    assert [[box.kind for box in boxes] for boxes in case.verdicts] == [["found"], ["missed"]]


def test_an_embedded_picture_keeps_its_colours_and_shape():
    red = np.zeros((1000, 2000, 3), np.uint8) + np.uint8([200, 30, 0])
    decoded = decode_image(base64.b64decode(embedded(red).partition(",")[2]))
    assert decoded.shape == (320, 640, 3)
    assert decoded.mean((0, 1)) == pytest.approx([200, 30, 0], abs=2)


def test_the_darkest_images_with_objects_come_first():
    dataset = pictured([picture(0) // divisor for divisor in (1, 9, 3, 50, 5, 2)])
    samples = [each if n == 3 else replace(each, labels=np.array([0])) for n, each in enumerate(dataset.samples)]
    assert darkest(replace(dataset, samples=tuple(samples))) == [1, 4, 2, 5]


def test_features_lie_over_the_picture_and_differ_only_by_the_enhancer():
    torch.manual_seed(0)
    dark = np.full((70, 128, 3), 10, np.uint8)
    dark[32:40, 88:96] = 90
    enhanced, strength = respond(Detector(NAMED["yolov8n"], 1).eval(), dark)
    assert np.array_equal(enhanced, dark)
    assert strength[0] == pytest.approx(strength[1], rel=1e-3, abs=1e-8)
    inner = strength[0, 3:-3, 3:-3]
    assert np.add(np.unravel_index(inner.argmax(), inner.shape), 3) == pytest.approx([9, 23], abs=1.5)

    enhanced, strength = respond(Detector(Architecture(enhancer="sci"), 1).eval(), dark)
    assert enhanced.mean() > 1.5 * dark.mean()
    assert not np.allclose(strength[0], strength[1], rtol=0.1, atol=0)
