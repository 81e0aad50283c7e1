"""What holds for every format, and for the two published datasets."""

import zipfile

import numpy as np
import pytest

from components.data.config import DataConfig
from components.data.opening import open_source
from components.data.problems import Kind, Problems
from components.data.readers import darkface
from components.data.source_files import open_files
from components.errors import UserError
from tests.dataset_files import (
    WRITERS,
    boxes,
    coco_json,
    found,
    generated_dataset,
    picture,
    read,
    refusal,
    voc_xml,
    write,
)

ROW = "0 0.5 0.5 0.2 0.4\n"
HEADER = "% bbGt version=3\n"
YOLO = {"classes.txt": "car", "a.jpg": ..., "a.txt": ROW, "b.jpg": ..., "b.txt": ROW}


def assert_round_trip(dataset, format_name, archive):
    with zipfile.ZipFile(archive, "w") as packed:
        for name, content in WRITERS[format_name](dataset):
            packed.writestr(name, content)
    reading = read(archive)
    again = reading.dataset
    by_name = {sample.name.split("/", 2 if format_name == "yolo" else 1)[-1]: sample for sample in again.samples}
    assert reading.format == format_name and len(by_name) == len(dataset.samples)
    for sample in dataset.samples:
        other = by_name[sample.name]
        assert (other.width, other.height, other.subset) == (sample.width, sample.height, sample.subset)
        assert [again.classes[label] for label in other.labels] == [dataset.classes[label] for label in sample.labels]
        np.testing.assert_allclose(other.boxes_xyxy, sample.boxes_xyxy, atol=1e-3)
    assert set(reading.problems.counts()) <= {Kind.BACKGROUND, Kind.NOTE}
    return again


@pytest.mark.parametrize("format_name", WRITERS)
@pytest.mark.parametrize("seed", range(8))
def test_generated_datasets_read_back(tmp_path, format_name, seed):
    classes = ["cup (small)", "人", "=1+1", "$x$", "<b>", "no", "a: b", "007"][seed:]
    assert_round_trip(generated_dataset(seed, 1 + 4 * seed, classes, (0, 6)), format_name, tmp_path / "set.zip")


@pytest.mark.cluster
def test_exdark_reads_whole_and_back_from_every_format(tmp_path, real_data):
    with open_source(DataConfig(str(real_data / "exdark-640")), tmp_path) as reading:
        samples = reading.dataset.samples
        assert [sum(s.subset == subset for s in samples) for subset in ("train", "val", "test")] == [3000, 1800, 2563]
        assert sum(s.subset == "test" and s.attributes["lighting"] == "Ambient" for s in samples) == 925
        assert found(reading, Kind.BACKGROUND) == ["ExDark/Motorbike/2015_05894.webp"]
        for format_name in WRITERS:
            again = assert_round_trip(reading.dataset, format_name, tmp_path / "set.zip")
            assert (len(again.samples), sum(len(sample.labels) for sample in again.samples)) == (7363, 23710)


@pytest.mark.parametrize(
    ("folder", "expected"), [("exdark-sample", ("exdark", 48, 166)), ("darkface-sample", ("darkface", 6, 65))]
)
def test_published_samples(real_data, folder, expected):
    reading = read(real_data / folder)
    assert (reading.format, len(boxes(reading)), sum(map(len, boxes(reading).values()))) == expected


def test_all_of_dark_faces_labels(real_data):
    archive = real_data / "darkface-labels.zip"
    with zipfile.ZipFile(archive) as packed:
        images = {
            f"image/{name.rpartition('/')[2][:-4]}.png": "" for name in packed.namelist() if name.endswith(".txt")
        }
    problems = Problems()
    with open_files({archive.name: str(archive), **images}, problems) as files:
        records = darkface.read(files, problems).records
    assert (len(records), sum(len(record.rows) for record in records), problems.counts()) == (6000, 50399, {})


def test_exdark_as_published(tmp_path):
    files = {
        "ExDark/Car/2015_1.JPEG": ...,
        "ExDark_Annno/Car/2015_1.jpg.txt": f"{HEADER}Car 10 5 30 20 0 0 0 0 0 0 0\nPeople 90 5 30 20 0 0 0 0 0 0 0\n",
        "ExDark/Cat/2015_2.png": ...,
        "ExDark_Annno/Cat/2015_2.png.txt": HEADER,
        "__MACOSX/ExDark/Car/._2015_1.JPEG": b"\0",
        "imageclasslist.txt": "Name | Class | Light | In/Out | Train/Val/Test\r\n"
        "2015_1.png 5 10 2 3\r\n2015_2.png 6 1 1 1",
    }
    reading = read(write(tmp_path, files))
    assert boxes(reading) == {"2015_1.JPEG": [("Car", 10, 5, 40, 25), ("People", 90, 5, 100, 25)], "2015_2.png": []}
    first = reading.dataset.samples[0]
    assert (first.attributes, first.subset) == ({"lighting": "Twilight", "place": "Outdoor"}, "test")
    assert reading.dataset.category_ids == (5, 11)
    assert found(reading, Kind.BACKGROUND) == ["ExDark/Cat/2015_2.png"]
    assert found(reading, Kind.CLIPPED_BOX)[0].startswith("ExDark_Annno/Car/2015_1.jpg.txt, line 3")


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_dark_face_with_any_line_ending(tmp_path, ending):
    write(tmp_path, {"image/1.png": ..., "label/1.txt": ending.join(["2", "1 1 9 9", "2 2 8 8"])})
    assert boxes(read(tmp_path)) == {"image/1.png": [("face", 1, 1, 9, 9), ("face", 2, 2, 8, 8)]}


def test_a_dark_face_count_must_match(tmp_path):
    write(tmp_path, {"image/1.png": ..., "label/1.txt": "2\n1 1 9 9\n"})
    assert refusal(tmp_path) == "label/1.txt, line 1: expected the number of faces that follow, 1"


@pytest.mark.parametrize(
    ("labels", "size", "box"),
    [
        ({"classes.txt": "Car", "a.txt": "0 0.5 0.8 0.5 0.2"}, (40, 100), (10, 70, 30, 90)),
        ({"a.jpg.txt": f"{HEADER}Car 70 10 20 20 0 0 0 0 0 0 0"}, (100, 40), (70, 10, 90, 30)),
        ({"a.xml": voc_xml([("Car", 10, 70, 30, 90)], (40, 100))}, (40, 100), (10, 70, 30, 90)),
        ({"a.xml": voc_xml([("Car", 70, 10, 90, 30)], (100, 40))}, (100, 40), (70, 10, 90, 30)),
        ({"b.json": coco_json({"a.jpg": [(1, 10, 70, 20, 20)]}, {1: "Car"}, (40, 100))}, (40, 100), (10, 70, 30, 90)),
        ({"b.json": coco_json({"a.jpg": [(1, 70, 10, 20, 20)]}, {1: "Car"}, (100, 40))}, (100, 40), (70, 10, 90, 30)),
    ],
)
def test_pixels_size_and_boxes_agree_under_an_exif_rotation(tmp_path, labels, size, box):
    reading = read(write(tmp_path, {"a.jpg": picture(100, 40, orientation=6), **labels}))
    [sample] = reading.dataset.samples
    assert (sample.width, sample.height) == size == reading.dataset.image(sample).shape[1::-1]
    assert boxes(reading) == {"a.jpg": [("Car", *box)]}


def test_a_cut_image_is_reported_a_padded_one_is_read_and_nothing_is_written(tmp_path):
    write(tmp_path, {**YOLO, "a.jpg": picture()[:-400], "b.jpg": picture() + b"more", "c.jpg": ..., "c.txt": ROW})
    before = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in tmp_path.iterdir()}
    reading = read(tmp_path)
    assert list(boxes(reading)) == ["b.jpg", "c.jpg"]
    assert found(reading, Kind.UNREADABLE_IMAGE)[0].startswith("a.jpg: not a readable image")
    assert before == {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in tmp_path.iterdir()}


def test_links_are_followed_but_not_in_circles(tmp_path):
    write(tmp_path / "elsewhere", YOLO)
    source = write(tmp_path / "source", {"linked.txt": ROW, "classes.txt": "car"})
    (source / "night").symlink_to(tmp_path / "elsewhere")
    (source / "circle").symlink_to(source)
    (source / "linked.jpg").symlink_to(tmp_path / "gone.jpg")
    reading = read(source)
    assert list(boxes(reading)) == ["night/a.jpg", "night/b.jpg"]
    assert "does not exist" in found(reading, Kind.UNREADABLE_IMAGE)[0]


def test_images_without_boxes(tmp_path):
    write(tmp_path, {**YOLO, "b.txt": "", "c.jpg": ..., "test/d.jpg": ...})
    reading = read(tmp_path)
    kinds = (Kind.BACKGROUND, Kind.NO_LABEL_FILE, Kind.UNLABELLED_IMAGE)
    assert [found(reading, kind) for kind in kinds] == [["b.jpg"], ["c.jpg"], ["test/d.jpg"]]
    assert list(boxes(reading)) == ["a.jpg", "b.jpg", "c.jpg"]

    write(tmp_path, {"e.jpg": ...})
    assert "most images have no labels: 3 of 5" in refusal(tmp_path)
    assert len(boxes(read(tmp_path, unlabelled="background"))) == 5
    assert len(boxes(read(tmp_path, unlabelled="skip"))) == 2


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.jpg": ..., "b.jpg": ...}, "2 images but no labels"),
        ({"a.jpg": ..., "annotations.xml": "<annotations/>"}, "annotations.xml is empty, not UTF-8, or in none"),
        ({**YOLO, "a.txt": "", "b.txt": ""}, "no yolo labels with a box"),
        ({"classes.txt": "car", "a.txt": ROW}, "holds no images"),
        ({"classes.txt": "car", "a.txt": ROW, "z.jpg": ...}, "none of the labels has its image"),
        ({**YOLO, "a.jpg": b"", "b.jpg": b"<html>"}, "most images cannot be read"),
    ],
)
def test_a_source_with_nothing_to_train_on_is_refused(tmp_path, files, cause):
    assert cause in refusal(write(tmp_path, files))


def test_two_formats_are_ambiguous_until_one_is_named(tmp_path):
    write(tmp_path, {**YOLO, "a.xml": voc_xml([("dog", 1, 1, 9, 9)])})
    assert "yolo (b.txt) and voc (a.xml). Set data.format" in refusal(tmp_path)
    assert read(tmp_path, format="VOC").dataset.classes == ("dog",)
    assert read(tmp_path, format="yolo").dataset.classes == ("car",)


def test_each_mend_is_counted(tmp_path):
    drawn = [(-5, 5, 40, 25), (40, 25, 10, 5), (200, 5, 210, 25), (1, 1, 9, 9), (1, 1, 9, 9)]
    reading = read(write(tmp_path, {"a.jpg": ..., "a.xml": voc_xml([("car", *box) for box in drawn])}))
    assert [row[1:] for row in boxes(reading)["a.jpg"]] == [(0, 5, 40, 25), (10, 5, 40, 25), *drawn[3:]]
    kinds = (Kind.CLIPPED_BOX, Kind.REVERSED_BOX, Kind.OUTSIDE_BOX, Kind.REPEATED_BOX)
    assert [[problem.place for problem in reading.problems.of(kind)] for kind in kinds] == [
        [f"line {line}"] for line in (4, 5, 6, 8)
    ]


@pytest.mark.parametrize(
    "table",
    [
        "image,weather\ncam1/a.jpg,rain\ncam2/a.jpg,\n",
        '\ufeffNight shots;\r\n\r\nWeather;File name\r\n" rain";cam1\\a\r\n;\r\n'.replace("Weather", "weather"),
        "filename\tweather\nD:/night/cam1/A.JPG\train\n",
    ],
)
def test_users_attributes(tmp_path, table):
    write(tmp_path, {f"cam{n}/{name}": content for n in (1, 2) for name, content in list(YOLO.items())[:3]})
    reading = read(write(tmp_path, {"attributes.csv": table}), attributes={"camera": r"(cam\d)/"})
    assert [s.attributes for s in reading.dataset.samples] == [
        {"camera": "cam1", "weather": "rain"},
        {"camera": "cam2"},
    ]


def test_attributes_that_fit_no_image_stop_the_run(tmp_path):
    assert "data.attributes.camera matches no image" in refusal(write(tmp_path, YOLO), attributes={"camera": "(cam)"})
    assert "names none of the source's images" in refusal(write(tmp_path, {"attributes.csv": "image,x\nz.jpg,1"}))


@pytest.mark.parametrize(
    "options", [{"format": "kitti"}, {"source": " "}, {"sha256": "abc"}, {"attributes": {"a": "("}}, {"unlabelled": ""}]
)
def test_a_wrong_option_is_named(options):
    with pytest.raises(UserError, match=f"data.{next(iter(options))}"):
        DataConfig(**options)
