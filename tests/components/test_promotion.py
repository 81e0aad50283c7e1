from dataclasses import replace

import numpy as np
import pytest

from components.errors import UserError
from components.evaluation.detections import Detections
from components.promotion import Scoring, Showing, judge
from components.promotion_config import GateConfig
from components.promotion_trial import TooFewImages, unseen
from tests.detection_samples import CLASSES, coco_results, labelled, noisy_detections, pycocotools_evaluation, sample

IMAGES = 240
GATE = GateConfig()
SCORING = Scoring("map50_95", resamples=200, seed=0)
BOX = [10, 10, 60, 60]
NUMBERS = np.arange(IMAGES)
LABELS, DUSK = NUMBERS % 4, NUMBERS < 40
DATA = labelled(
    sample(str(n), [BOX], [LABELS[n]], digest=str(n), attributes={"lighting": "dusk" if DUSK[n] else "low"})
    for n in NUMBERS
)
HALF, ALL = NUMBERS // 4 % 2 == 0, np.ones(IMAGES, bool)


def finds(images, labels=LABELS):
    count = int(images.sum())
    return Detections(NUMBERS[images], np.float32([BOX] * count).reshape(-1, 4), np.ones(count, "f"), labels[images])


def showing(detections, classes=CLASSES, latency_ms=10, treated=None):
    return Showing(classes, detections, dict.fromkeys(GATE.conditions, detections) | (treated or {}), latency_ms)


def objections(challenger, champion, **gate):
    return judge(DATA, challenger, champion, replace(GATE, **gate), SCORING).objections


def test_a_clear_gain_passes_and_its_reverse_does_not():
    better, worse = showing(finds(ALL)), showing(finds(HALF))
    verdict = judge(DATA, better, worse, GATE, SCORING)
    assert (verdict.objections, verdict.notes, verdict.challenger) == ([], [], pytest.approx(1))
    assert verdict.gain.value == pytest.approx(50 / 101)
    assert objections(worse, better)[0].startswith("it is worse")
    assert objections(better, worse, min_gain=0.49)[0].startswith("a gain above 49 points is not shown")


def test_a_small_gain_and_an_equal_model_are_noise():
    champion, lucky = showing(finds(HALF)), showing(finds(~HALF | (NUMBERS == 0)))
    verdict = judge(DATA, lucky, champion, GATE, SCORING)
    assert verdict.gain.value > 0
    for (objection,) in (verdict.objections, objections(champion, champion)):
        assert "may be noise" in objection


def test_equally_good_models_seldom_pass():
    random, gate = np.random.default_rng(0), replace(GATE, gamma=(), contrast=(), attributes=(), max_fall=1)
    pairs = [[showing(finds(random.random(IMAGES) < 0.6)) for _ in range(2)] for _ in range(20)]
    verdicts = [judge(DATA, *pair, gate, Scoring("map50", 100, 0)) for pair in pairs]
    assert sum(verdict.gain.value > 0 for verdict in verdicts) >= 6
    assert sum(not verdict.objections for verdict in verdicts) <= 2


@pytest.mark.parametrize(
    ("challenger", "named"),
    [
        (showing(finds(LABELS != 1)), "class 人"),
        (showing(finds(~DUSK)), "lighting dusk"),
        (showing(finds(ALL), treated={"gamma 2": Detections()}), "gamma 2"),
    ],
)
def test_a_large_fall_stops_an_overall_gain(challenger, named):
    (objection,) = objections(challenger, showing(finds(HALF)))
    assert objection.startswith(f"{named} falls")
    assert not objections(challenger, showing(finds(HALF)), max_fall=0.6)


def test_an_attribute_is_checked_in_any_letter_case():
    headed = labelled(replace(each, attributes={"Lighting": each.attributes["lighting"]}) for each in DATA.samples)
    verdict = judge(headed, showing(finds(~DUSK)), showing(finds(HALF)), GATE, SCORING)
    assert verdict.objections[0].startswith("lighting dusk falls") and not verdict.notes


def test_a_fall_with_little_behind_it_is_only_noted():
    champion = showing(finds(HALF | DUSK))
    for challenger, gate in ((finds(~DUSK), replace(GATE, min_objects=41)), (finds(NUMBERS >= 3), GATE)):
        verdict = judge(DATA, showing(challenger), champion, gate, SCORING)
        assert not verdict.objections
        assert "lighting dusk" in verdict.notes[0]


def test_latency_budgets():
    slow, champion = showing(finds(ALL), latency_ms=31), showing(finds(HALF))
    assert objections(slow, champion) == ["it takes 3.10× the champion's time, and the budget is 3×"]
    assert not objections(slow, champion, max_slowdown=None, max_latency_ms=31)
    assert "budget is 30 ms" in objections(slow, champion, max_slowdown=None, max_latency_ms=30)[0]


def test_classes_are_joined_by_name():
    reordered = showing(finds(ALL, 4 - LABELS), ("unlabelled", *CLASSES[::-1]))
    verdict = judge(DATA, reordered, showing(finds(HALF)), GATE, SCORING)
    assert (verdict.objections, verdict.challenger) == ([], pytest.approx(1))
    # The data cannot show the loss of a class that it has no labels for.
    losing = objections(showing(finds(ALL)), replace(reordered, detections=finds(HALF, 4 - LABELS)))
    assert losing == ["it lacks classes that the champion detects: unlabelled"]


def test_a_class_that_the_champion_never_had_counts_as_a_gain_and_is_named():
    verdict = judge(DATA, showing(finds(ALL)), showing(finds(LABELS < 3), CLASSES[:3]), GATE, SCORING)
    assert (verdict.objections, verdict.champion) == ([], pytest.approx(0.75))
    assert verdict.notes == ["The champion scores 0 on classes that it was not trained for: $x^$."]


def test_scores_equal_pycocotools():
    from components.data.coco_export import to_coco

    ours, theirs = noisy_detections(DATA, 1, noise=0.04), noisy_detections(DATA, 2)
    verdict, truth = judge(DATA, showing(ours), showing(theirs), GATE, SCORING), to_coco(DATA)
    for score, found in ((verdict.challenger, ours), (verdict.champion, theirs)):
        results = coco_results(found, [image["id"] for image in truth["images"]])
        assert score == pytest.approx(pycocotools_evaluation(truth, results).stats[0], abs=1e-6)


def test_seen_images_are_left_out():
    assert [kept.name for kept in unseen(DATA, frozenset(map(str, NUMBERS[10:])), GATE).samples] == list("0123456789")
    with pytest.raises(TooFewImages, match="only 9 of the 240"):
        unseen(DATA, frozenset(map(str, NUMBERS[9:])), GATE)


@pytest.mark.parametrize("bad", [{"max_fall": 5}, {"min_gain": 2}, {"gamma": (0,)}, {"max_latency_ms": 0}])
def test_bad_settings_name_their_key(bad):
    with pytest.raises(UserError, match=f"registry.gate.{next(iter(bad))}"):
        GateConfig(**bad)
