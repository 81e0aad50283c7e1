import json

import pytest

from components.data.coco_export import to_coco
from components.errors import UserError
from components.evaluation import coco_files
from components.evaluation.coco_files import describe_scores, score_files
from tests.detection_samples import CLASSES, coco_results, noisy_detections, pycocotools_evaluation, scenes


@pytest.fixture
def pair():
    dataset = scenes(0, count=25)
    truth = to_coco(dataset)
    return truth, coco_results(noisy_detections(dataset, 0), [image["id"] for image in truth["images"]])


@pytest.fixture
def score(tmp_path):
    def run(truth, results, encoding="utf-8"):
        for name, content in (("truth.json", truth), ("results.json", results)):
            text = content if isinstance(content, str) else json.dumps(content, ensure_ascii=False)
            (tmp_path / name).write_text(text, encoding)
        return score_files(tmp_path / "truth.json", tmp_path / "results.json")

    return run


@pytest.mark.parametrize("renamed", [lambda n: n, lambda n: 2**40 - 7 * n, lambda n: n - 1, lambda n: f"night_{n}"])
def test_equals_pycocotools_whatever_the_image_ids(pair, score, renamed):
    truth, results = pair
    for entries, key in ((truth["images"], "id"), (truth["annotations"], "image_id"), (results, "image_id")):
        for entry in entries:
            entry[key] = renamed(entry[key])
    for entry in truth["annotations"]:
        entry["area"] *= 0.6  # as of a mask
    truth["categories"].reverse()
    results.append(results[0] | {"category_id": 55})
    *figures, classes = score(truth, results).values()
    expected = pycocotools_evaluation(truth, results)
    assert figures == pytest.approx(expected.stats, abs=1e-9)
    assert [(row["id"], row["name"]) for row in classes] == list(zip((1, 3, 90, 91), CLASSES, strict=True))
    assert [row["map50"] for row in classes] == pytest.approx(
        [*expected.eval["precision"][0, :, :3, 0, 2].mean(0), None]
    )


def test_other_ways_to_save_the_files_give_the_same_scores(pair, score):
    truth, results = pair
    clean = score(truth, results)
    assert score(truth, results, "utf-8-sig") == score(truth, results, "utf-16") == clean
    assert score(truth, {"annotations": results}) == clean
    retyped = [
        entry | {"image_id": str(entry["image_id"]), "category_id": entry["category_id"] * 1.0} for entry in results
    ]
    assert score(truth, retyped) == clean
    for entry in truth["annotations"]:
        entry["id"] = 0
        del entry["area"]
    assert score(truth, results) == clean


def test_no_detections_score_zero(pair, score):
    scores = score(pair[0], [])
    assert scores["map50"] == scores["recall_100"] == 0
    assert "0.0000  人" in describe_scores(scores)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"image_id": 999}, '"image_id" 999 is not in the truth'),
        ({"category_id": 0}, '"category_id" 0 is not in the truth'),
        ({"image_id": [1]}, "must be a number or a string"),
        ({"score": None}, 'has no "score"'),
        ({"score": float("nan")}, "must be a finite number"),
        ({"score": "0.9"}, "must be a finite number"),
        ({"bbox": [1, 2, 3]}, "x, y, width, height"),
        ({"bbox": [1, 2, -3, 4]}, "no negative side"),
    ],
)
def test_a_bad_detection_is_named(pair, score, change, message):
    truth, results = pair
    results[2] |= change
    with pytest.raises(UserError, match=rf"results\.json: detection 3.*{message}"):
        score(truth, results)


def test_a_bad_file_is_named(pair, score, monkeypatch):
    truth, results = pair
    for files, message in [
        ((results, truth), "The truth comes first"),
        ((truth, json.dumps(results)[:-9]), "is not JSON"),
        ((truth, {"boxes": []}), "is not a COCO results file"),
        ((truth, [results[0] | {"category_id": 55}]), "55 is not in the truth"),
        ((truth | {"annotations": []}, results), "no labelled objects"),
        ((truth | {"images": truth["images"] * 2}, results), "image 26 repeats the id"),
    ]:
        with pytest.raises(UserError, match=message):
            score(*files)
    monkeypatch.setattr(coco_files, "MAX_FILE_BYTES", 100)
    with pytest.raises(UserError, match="past the limit"):
        score(truth, results)
