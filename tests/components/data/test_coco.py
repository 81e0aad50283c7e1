import json

import pytest
from pycocotools.coco import COCO

from components.data.coco_export import to_coco
from components.data.problems import Kind
from tests.dataset_files import boxes, coco_json, found, read, refusal, subsets, write

CAR = [("car", 10, 5, 40, 25)]


def listing(*names, categories=None):
    return coco_json({name: [(1, 10, 5, 30, 20)] for name in names}, categories or {1: "car"})


def roboflow(name):
    document = listing(name)
    document["categories"] = [
        {"id": 0, "name": "night-cars", "supercategory": "none"},
        {"id": 1, "name": "car", "supercategory": "night-cars"},
    ]
    return document


EXPORTS = {
    "roboflow": (
        {"train/_annotations.coco.json": roboflow("a.jpg"), "train/a.jpg": ...}
        | {"valid/_annotations.coco.json": roboflow("a.jpg"), "valid/a.jpg": ...},
        {"train/a.jpg": "train", "valid/a.jpg": "val"},
    ),
    "cvat": (
        {"annotations/instances_default.json": listing("f.jpg"), "images/default/f.jpg": ...}
        | {"annotations/instances_Test.json": listing("f.jpg"), "images/Test/f.jpg": ...},
        {"images/default/f.jpg": None, "images/Test/f.jpg": "test"},
    ),
    "label studio": (
        {"result.json": listing("images\\1/a.jpg", "../../media/upload/1/b.jpg", "/data/local-files/?d=x/c%20d.jpg")}
        | {"images/a.jpg": ..., "images/b.jpg": ..., "images/c d.jpg": ...},
        {"images/a.jpg": None, "images/b.jpg": None, "images/c d.jpg": None},
    ),
    "coco itself": (
        {"annotations/instances_val2017.json": listing("1.jpg"), "val2017/1.jpg": ...}
        | {"annotations/captions_val2017.json": {**listing("1.jpg"), "annotations": [{"image_id": 0, "caption": ""}]}},
        {"val2017/1.jpg": "val"},
    ),
    "everything beside its subsets": (
        {"all.json": listing("a.jpg", "b.jpg"), "train.json": listing("a.jpg"), "val.json": listing("b.jpg")}
        | {"images/a.jpg": ..., "images/b.jpg": ...},
        {"images/a.jpg": "train", "images/b.jpg": "val"},
    ),
    "saved by powershell": (
        {"labels.json": json.dumps(listing("C:\\night\\A.JPG")).encode("utf-16"), "a.jpg": ...},
        {"a.jpg": None},
    ),
}


@pytest.mark.parametrize("tool", EXPORTS)
def test_exports_are_read(tmp_path, tool):
    files, expected = EXPORTS[tool]
    reading = read(write(tmp_path, files))
    assert (reading.format, reading.dataset.classes) == ("coco", ("car",))
    assert boxes(reading) == dict.fromkeys(expected, CAR)
    assert subsets(reading) == expected


def test_sparse_ids_and_crowds_come_back_out(tmp_path):
    categories = {1: "person", 3: "car", 90: "toothbrush"}
    train = coco_json({"a.jpg": [(90, 1, 2, 3, 4), (3, 5, 6, 7, 8.25)]}, categories)
    train["annotations"][1]["iscrowd"] = 1
    val = coco_json({"b.jpg": [(1, 1, 1, 9, 9)]}, {1: "person", 3: "car"})
    dataset = read(write(tmp_path, {"train.json": train, "val.json": val, "a.jpg": ..., "b.jpg": ...})).dataset
    assert dict(zip(dataset.category_ids, dataset.classes, strict=True)) == categories
    written = COCO(write(tmp_path, {"out.json": to_coco(dataset)}) / "out.json")
    assert [(row["image_id"], row["category_id"], row["bbox"], row["iscrowd"]) for row in written.anns.values()] == [
        (1, 90, [1, 2, 3, 4], 0),
        (1, 3, [5, 6, 7, 8.25], 1),
        (2, 1, [1, 1, 9, 9], 0),
    ]


def test_files_that_number_their_classes_differently_are_merged_by_name(tmp_path):
    files = {"train.json": listing("a.jpg"), "val.json": listing("b.jpg", categories={1: "dog", 2: "car"})}
    reading = read(write(tmp_path, {**files, "a.jpg": ..., "b.jpg": ...}))
    assert [rows[0][0] for rows in boxes(reading).values()] == ["car", "dog"]
    assert reading.dataset.category_ids == (1, 2)


def changed(folder, **annotation):
    document = listing("a.jpg")
    document["annotations"][0] |= annotation
    return write(folder, {"labels.json": document, "a.jpg": ...})


@pytest.mark.parametrize(
    "annotation",
    [
        {"image_id": "0", "category_id": "1", "bbox": ["10", "5", "30", "20"], "iscrowd": None},
        {"bbox": [], "segmentation": [[10, 5, 40, 10, 20, 12], [12, 25, 13, 20, 14, 21]]},
        {"bbox": [15, 0, 20, 30], "attributes": {"occluded": False, "rotation": 90.0}},
        {"bbox": [40, 25, -30, -20]},
    ],
)
def test_other_spellings_of_a_box(tmp_path, annotation):
    assert boxes(read(changed(tmp_path, **annotation))) == {"a.jpg": CAR}


@pytest.mark.parametrize(
    ("annotation", "cause"),
    [
        ({"category_id": 5}, "annotations[0]: unknown class"),
        ({"image_id": 5}, "annotations[0]: image_id 5 is not among"),
        ({"bbox": [1, 2, 3]}, "annotations[0]: bbox is [1, 2, 3]"),
        ({"bbox": [1, 2, 3, float("nan")]}, "annotations[0]: nan is not a usable number"),
        ({"bbox": [0.1, 0.2, 0.3, 0.4]}, "look like fractions"),
    ],
)
def test_what_would_change_the_meaning_stops_the_run(tmp_path, annotation, cause):
    assert cause in refusal(changed(tmp_path, **annotation))


def test_half_a_surrogate_pair_cannot_break_later_files(tmp_path):
    files = {"labels.json": listing(" a.jpg ", categories={1: "car\ud83d"}), "a.jpg": ...}
    assert read(write(tmp_path, files)).dataset.classes == ("car?",)


def test_a_cut_file_is_named_with_its_line(tmp_path):
    text = json.dumps(listing("a.jpg"), indent=1).partition('"width"')[0]
    assert "labels.json: line 6" in refusal(write(tmp_path, {"labels.json": text, "a.jpg": ...}))


def test_corners_in_place_of_sizes_stop_the_run(tmp_path):
    document = coco_json({"a.jpg": [(1, 50 + step, 25, 70 + step, 45) for step in range(12)]}, {1: "car"})
    assert "12 of the dataset's 12 boxes" in refusal(write(tmp_path, {"labels.json": document, "a.jpg": ...}))


def test_missing_and_unlisted_images_are_reported(tmp_path):
    files = {"train/_annotations.coco.json": listing("a.jpg", "b.jpg"), "train/a.jpg": ..., "valid/b.jpg": ...}
    reading = read(write(tmp_path, files))
    assert list(boxes(reading)) == ["train/a.jpg"]
    assert found(reading, Kind.MISSING_IMAGE) == ["train/_annotations.coco.json, images[1]: b.jpg"]
    assert found(reading, Kind.UNLABELLED_IMAGE) == ["valid/b.jpg"]


def test_doubts_about_an_image_stop_the_run(tmp_path):
    write(tmp_path / "two", {"labels.json": listing("a.jpg"), "cam1/a.jpg": ..., "cam2/a.jpg": ...})
    assert "could be cam1/a.jpg or cam2/a.jpg" in refusal(tmp_path / "two")
    write(changed(tmp_path / "old", bbox=[1, 1, 5, 5]), {"new.json": listing("a.jpg")})
    assert "also in labels.json, with other boxes" in refusal(tmp_path / "old")
