"""Scores, slices and the bootstrap, held to pycocotools and to sums done by hand."""

from dataclasses import replace

import numpy as np
import pytest

from components.data.coco_export import to_coco
from components.evaluation.bootstrap import intervals, paired_gain, resampled_map, weighted_map
from components.evaluation.detections import Detections
from components.evaluation.matching import match
from components.evaluation.operating_point import best_confidence
from components.evaluation.scoring import mean_average_precision
from components.evaluation.summary import summarise
from tests.detection_samples import coco_results, labelled, noisy_detections, pycocotools_evaluation, sample, scenes


def reference(dataset, detections):
    truth = to_coco(dataset)
    return pycocotools_evaluation(truth, coco_results(detections, [image["id"] for image in truth["images"]]))


def repeated(dataset, detections, positions):
    """The dataset and detections of these images, as often as they are listed."""
    parts = [detections[detections.image == position] for position in positions]
    renumbered = [replace(part, image=np.full(len(part), number)) for number, part in enumerate(parts)]
    return labelled(dataset.samples[position] for position in positions), Detections.concatenate(renumbered)


def listed(*rows):
    image, boxes, score, label = zip(*rows, strict=True)
    return Detections(np.array(image), np.array(boxes, np.float32), np.array(score, np.float32), np.array(label))


def summary_of(dataset, detections, confidence=0.25):
    return summarise(dataset, match(dataset, detections), confidence, resamples=100, seed=0)


@pytest.mark.parametrize("seed", range(3))
def test_every_average_precision_equals_pycocotools(seed):
    dataset = scenes(seed)
    detections = noisy_detections(dataset, seed)
    expected, summary = reference(dataset, detections), summary_of(dataset, detections)
    maps = pytest.approx((expected.stats[1], expected.stats[0]), abs=1e-9)
    assert expected.stats[0] > 0.1
    assert mean_average_precision(dataset, detections) == maps
    assert (summary["map50"], summary["map50_95"]) == maps
    assert [part["map50_95"] for part in summary["sizes"]] == pytest.approx(expected.stats[3:6], abs=1e-9)
    by_class = expected.eval["precision"][:, :, :3, 0, -1].mean((0, 1))
    assert [part["map50_95"] for part in summary["classes"]] == pytest.approx([*by_class, None], abs=1e-9)
    assert [part["name"] for part in summary["attributes"]["lighting"]] == ["(none)", "=weak", "low"]
    for part in summary["attributes"]["lighting"]:
        members = [
            n for n, each in enumerate(dataset.samples) if each.attributes.get("lighting", "(none)") == part["name"]
        ]
        assert part["images"] == len(members)
        assert part["map50_95"] == pytest.approx(reference(*repeated(dataset, detections, members)).stats[0], abs=1e-9)
    for group in (summary["classes"], summary["sizes"], summary["attributes"]["lighting"]):
        assert sum(part["objects"] for part in group) == sum((~each.crowd).sum() for each in dataset.samples)


def test_detections_inside_a_crowd_region_are_neither_true_nor_false():
    dataset = labelled([sample("a", [(0, 0, 50, 50), (100, 100, 400, 400)], [0, 0], crowd=[False, True])])
    inside = [(0, (110 + 60 * n, 110, 150 + 60 * n, 150), 0.9, 0) for n in range(3)]
    detections = listed(*inside, (0, (0, 0, 50, 50), 0.5, 0))
    summary = summary_of(dataset, detections)
    assert summary["map50_95"] == pytest.approx(reference(dataset, detections).stats[0]) == pytest.approx(1)
    assert (summary["objects"], summary["precision"], summary["recall"]) == (1, 1, 1)
    assert np.sum(summary["confusion"]) == summary["confusion"][0][0] == 1


def test_rates_confusion_and_best_confidence_of_a_worked_example():
    near, far, empty = (0, 0, 20, 20), (200, 200, 400, 400), (500, 0, 520, 20)
    dataset = labelled([sample("a", [near, far], [0, 0]), sample("b", [near], [1])])
    detections = listed((0, near, 0.9, 0), (0, far, 0.8, 1), (1, near, 0.6, 1), (1, empty, 0.4, 0), (0, far, 0.1, 2))
    summary = summary_of(dataset, detections)
    assert [summary[key] for key in ("precision", "recall", "f1")] == pytest.approx([1 / 2, 3 / 4, (1 / 2 + 2 / 3) / 2])
    assert [(part["objects"], part["recall"]) for part in summary["sizes"]] == [(2, 1), (0, None), (1, 0)]
    assert summary["confusion"] == [[1, 1, 0, 0, 0], [0, 1, 0, 0, 0], [0] * 5, [0] * 5, [1, 0, 0, 0, 0]]
    curve = summary["confidence_curve"]
    assert curve["f1"][curve["confidence"].index(0.25)] == pytest.approx(summary["f1"], abs=1e-5)
    assert best_confidence(match(dataset, detections)) == 0.5


def test_no_detections_score_zero():
    dataset = scenes(0)
    summary = summary_of(dataset, Detections())
    assert mean_average_precision(dataset, Detections()) == (0, 0)
    assert (summary["map50"], summary["recall"], summary["intervals"]["map50"]) == (0, 0, [0, 0])
    assert best_confidence(match(dataset, Detections())) is None


def test_a_weight_counts_as_that_many_copies_of_the_image():
    dataset, random = scenes(5), np.random.default_rng(5)
    detections = noisy_detections(dataset, 5)
    # Copies of an image whose scores tie would be ranked copy by copy.
    detections = replace(detections, score=detections.score + random.random(len(detections), np.float32) / 200)
    weights = random.integers(0, 4, (5, len(dataset.samples)))
    expected = [
        mean_average_precision(*repeated(dataset, detections, np.repeat(range(len(row)), row))) for row in weights
    ]
    assert weighted_map(match(dataset, detections), weights) == pytest.approx(np.array(expected), abs=1e-9)


def test_the_bootstrap_spread_is_that_of_fresh_splits():
    def matches(seed):
        return match(dataset := scenes(seed), noisy_detections(dataset, seed))

    fresh = np.std([weighted_map(matches(seed), np.ones((1, 40), int))[0, 1] for seed in range(40)])
    assert 0.6 < resampled_map(matches(0), 250, seed=0)[:, 1].std() / fresh < 1.6
    assert (
        intervals(matches(0), 100, seed=1) == intervals(matches(0), 100, seed=1) != intervals(matches(0), 100, seed=2)
    )


def test_a_paired_gain_tells_a_better_model_from_noise():
    dataset = scenes(0, count=80)
    plain, twin, better = (match(dataset, noisy_detections(dataset, *how)) for how in ((1, 0.08), (2, 0.08), (3, 0.04)))
    assert paired_gain(plain, plain, 200, 0)["map50_95"] == (0, 0, 0)
    noise, gain = (paired_gain(other, plain, 200, 0)["map50_95"] for other in (twin, better))
    assert noise.low < 0 < noise.high
    assert 0 < gain.low < gain.value < gain.high
