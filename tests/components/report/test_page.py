import re
from dataclasses import replace

import numpy as np
import pytest

from components.evaluation.detections import Detections
from components.report.contents import matches_behind
from components.report.page import render
from tests.detection_samples import labelled, noisy_detections, sample, scenes
from tests.report_samples import cells, contents, evaluated, parse, text

DATASET = scenes(0)


@pytest.fixture(scope="module")
def models():
    noises = {"loose": 0.2, "tight": 0.03, "twin": 0.03}
    return [evaluated(name, DATASET, noisy_detections(DATASET, 0, noise)) for name, noise in noises.items()]


def page_of(dataset, models, **changes):
    return parse(render(contents(dataset, models, **changes)))


def part(page, id):
    return page.find(f".//*[@id='{id}']")


def perfect(dataset):
    image = np.repeat(np.arange(len(dataset.samples)), [len(each.labels) for each in dataset.samples])
    boxes, labels = (np.concatenate([getattr(s, key) for s in dataset.samples]) for key in ("boxes_xyxy", "labels"))
    return Detections(image, boxes.astype(np.float32), np.full(len(image), 0.9, np.float32), labels)


def test_tables_show_the_stored_scores_intervals_and_counts(models):
    page = page_of(DATASET, models)
    for row, model in zip(cells(part(page, "accuracy")), models, strict=True):
        test = model.results["test"]
        low, high = test["intervals"]["map50_95"]
        assert (row[0], row[4]) == (model.name, f"{100 * test['map50_95']:.1f} {100 * low:.1f} to {100 * high:.1f}")
    by_class, by_size, by_lighting = map(cells, part(page, "slices").iter("table"))
    objects = models[0].results["test"]["objects"]
    for rows in (by_class, by_size, by_lighting):
        assert sum(int(row[2].split()[-1]) for row in rows) == objects
    assert by_class[1][0] == "人"
    assert by_class[1][3].split()[0] == f"{100 * models[0].results['test']['classes'][1]['map50']:.1f}"
    assert "No test objects: $x^$." in text(page)


def test_the_verdict_follows_validation_and_claims_only_what_the_interval_supports(models):
    verdict = text(page_of(DATASET, models).find(".//div[@class='verdict']"))
    assert verdict.startswith("tight ties on validation")
    assert "loose is behind it on test (−" in verdict
    assert "twin cannot be told apart" in verdict
    lucky = replace(models[0], results=models[0].results | {"val": models[0].results["val"] | {"map50_95": 1}})
    verdict = text(page_of(DATASET, [lucky, models[1]]).find(".//div[@class='verdict']"))
    assert verdict.startswith("loose leads on validation")
    assert "tight is ahead of it on test (+" in verdict


def test_the_papers_figures_are_named_as_its_own(models):
    gamma, contrast = map(cells, part(page_of(DATASET, models[:1]), "lighting").iter("table"))
    assert gamma == [
        ["loose", "–", f"{100 * models[0].results['test']['map50']:.1f}", "–", "–", "0.0"],
        ["Dark-YOLO paper, on ExDark", "72.6", "71.3", "58.8", "39.1", "–"],
    ]
    assert contrast[1] == ["Dark-YOLO paper, on ExDark", "34.6", "47.6", "60.8", "71.3"]


def test_generated_data_leaks_and_unlike_machines_are_pointed_out(models):
    elsewhere = evaluated("elsewhere", DATASET, Detections(), runtime="ONNX Runtime, CUDA")
    plain = text(page_of(DATASET, models[:2]))
    warned = text(page_of(DATASET, [models[0], elsewhere], generated=True, leaked_images=1234))
    for warning in ("generated demo data", "another subset: 1,234", "different machines"):
        assert warning in warned
        assert warning not in plain


def test_users_text_stays_text_and_nothing_is_fetched():
    hostile = '"></title></style><script src=//x>{{ 7*7 }}'
    samples = [sample(hostile, [[0, 0, 50, 50], [60, 60, 90, 90]], [0, 1], attributes={hostile: hostile})]
    dataset = replace(labelled(samples), name=hostile, classes=(hostile, "<b>", "a & b", "人"))
    page = page_of(dataset, [evaluated("one", dataset, perfect(dataset)[:1])])
    assert page.find(".//script") is None
    assert hostile in text(page.find(".//title"))
    for section in ("precision", "confusion", "slices", "misses"):
        assert hostile in text(part(page, section))
    addresses = [node.get(key) for node in page.iter() for key in ("src", "href") if key in node.attrib]
    assert all(address.startswith(("#", "data:")) for address in addresses)
    assert not re.search(r"@import|url\((?!#)", text(page.find(".//style")))


def test_a_model_that_finds_nothing_and_one_that_finds_everything():
    dataset = labelled([sample("only", [[0, 0, 50, 50]], [0])])
    blind = page_of(dataset, [evaluated("blind", dataset, Detections())])
    assert "blind finds no object on validation" in text(blind)
    assert "0 found, 1 missed, 0 false" in text(part(blind, "misses"))
    assert "no lighting labels" in text(part(blind, "slices"))
    assert "No model here has an enhancer" in text(part(blind, "enhancer"))
    flawless = page_of(dataset, [evaluated("flawless", dataset, perfect(dataset))])
    assert "No object of the test split is missed" in text(part(flawless, "misses"))
    assert "1 found, 0 missed, 0 false" in text(part(flawless, "misses"))


def test_many_classes_and_models_keep_the_page_small_and_every_count():
    samples = [sample(str(n), [[0, 0, 50, 50], [60, 60, 99, 99]], [n, 299 - n % 5]) for n in range(300)]
    dataset = replace(labelled(samples), classes=tuple(f"class {n}" for n in range(300)))
    model = evaluated("m", dataset, perfect(dataset)[:450])
    html = render(contents(dataset, [model]))
    page = parse(html)
    matrix = cells(part(page, "confusion").find(".//table"))
    assert [row[0] for row in matrix[-3:]] == ["class 299", "(281 others)", "background"]
    assert sum(int(count) for row in matrix for count in row[1:] if count) == 600
    assert sum(int(row[-1] or 0) for row in matrix) == 150
    assert "The 100 with the fewest objects" in text(page)
    assert len(html) < 500_000

    few = scenes(1, count=5)
    model = evaluated("m", few, noisy_detections(few, 0))
    style = text(page_of(few, [replace(model, name=f"m{n}") for n in range(12)]).find(".//style"))
    assert len(set(re.findall(r"\.model-\d+ (\{.*?\})", style))) == 12


def test_the_same_results_give_the_same_page(models):
    assert render(contents(DATASET, models[:2])) == render(contents(DATASET, models[:2]))


def test_results_of_another_test_split_are_noticed(models):
    results, detections, samples = models[1].results, noisy_detections(DATASET, 0, 0.03), DATASET.samples
    assert matches_behind(results, DATASET, detections) is not None
    relit = tuple(replace(each, attributes={"lighting": "day"}) for each in samples)
    moved = tuple(replace(each, boxes_xyxy=each.boxes_xyxy + 3) for each in samples)
    for other in (samples[1:], samples[::-1], relit, moved):
        assert matches_behind(results, replace(DATASET, samples=other), detections) is None
