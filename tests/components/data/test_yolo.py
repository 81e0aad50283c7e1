import pytest

from components.data.problems import Kind
from tests.dataset_files import boxes, found, picture, read, refusal, subsets, write

ROW = "1 0.5 0.5 0.2 0.4\n"
CAR = [("car", 40, 15, 60, 35)]
NAMES = "person\ncar\n"


def one_image(folder, label=ROW, **others):
    return write(folder, {"classes.txt": NAMES, "a.jpg": ..., "a.txt": label, **others})


EXPORTS = {
    "roboflow": (
        {
            "README.roboflow.txt": "This dataset was exported",
            "data.yaml": "train: ../train/images\nval: ../valid/images\ntest: ../test/images\n\n"
            "nc: 2\nnames: ['person', 'car']\n\nroboflow:\n  version: 1\n",
            "train/images/a_jpg.rf.1f.jpg": ...,
            "train/labels/a_jpg.rf.1f.txt": ROW.strip(),
            "valid/images/b_jpg.rf.2e.jpg": ...,
            "valid/labels/b_jpg.rf.2e.txt": ROW.strip(),
        },
        {"train/images/a_jpg.rf.1f.jpg": "train", "valid/images/b_jpg.rf.2e.jpg": "val"},
    ),
    "roboflow darknet": (
        {"train/_darknet.labels": NAMES, "train/a.jpg": ..., "train/a.txt": ROW}
        | {"test/_darknet.labels": NAMES, "test/a.jpg": ..., "test/a.txt": ROW},
        {"train/a.jpg": "train", "test/a.jpg": "test"},
    ),
    "cvat": (
        {
            "obj.data": "classes = 2\nnames = data/obj.names\ntrain = data/train.txt\n",
            "obj.names": NAMES,
            "train.txt": "data/obj_train_data/frame_000000.PNG\n",
            "obj_train_data/frame_000000.PNG": picture(kind="PNG"),
            "obj_train_data/frame_000000.txt": ROW,
        },
        {"obj_train_data/frame_000000.PNG": "train"},
    ),
    "cvat ultralytics with tracks": (
        {
            "data.yaml": "Train: Train.txt\nnames:\n  0: person\n  1: car\npath: .\n",
            "Train.txt": "data/images/Train/a.jpg\n",
            "images/Train/a.jpg": ...,
            "labels/Train/a.txt": "1 0.5 0.5 0.2 0.4 17\n",
        },
        {"images/Train/a.jpg": "train"},
    ),
    "label studio": (
        {"classes.txt": NAMES, "notes.json": {"categories": [{"id": 0, "name": "person"}]}}
        | {"images/0a1b-a.jpg": ..., "labels/0a1b-a.txt": ROW},
        {"images/0a1b-a.jpg": None},
    ),
    "labelimg saving elsewhere": (
        {"photos/A.JPG": ..., "saved/a.txt": ROW, "saved/classes.txt": NAMES},
        {"photos/A.JPG": None},
    ),
    "folders of any name": (
        {"classes.txt": NAMES}
        | {f"photos/cam{number}/a.jpg": ... for number in (1, 2)}
        | {f"boxes/cam{number}/a.txt": ROW for number in (1, 2)},
        {"photos/cam1/a.jpg": None, "photos/cam2/a.jpg": None},
    ),
    "written on windows": (
        {
            "night.yml": "path: C:\\Users\\me\\night\r\ntrain: Images\\Day1\r\nval: [images\\day2]\r\ntest:\r\n"
            "names:\r\n  0: person\r\n  1: car\r\n",
            "images/Thumbs.db": b"\0",
            **{f"images/day{day}/a.jpg": ... for day in (1, 2)},
            **{f"labels/day{day}/a.txt": ROW for day in (1, 2)},
        },
        {"images/day1/a.jpg": "train", "images/day2/a.jpg": "val"},
    ),
    "darknet lists": (
        {"obj.names": NAMES, "train.txt": "D:\\set\\obj\\a.jpg\r\n", "test.txt": "b.jpg"}
        | {"obj/a.jpg": ..., "obj/a.txt": ROW, "obj/b.jpg": ..., "obj/b.txt": ROW},
        {"obj/a.jpg": "train", "obj/b.jpg": "test"},
    ),
    "copied on macos": (
        {
            "classes.txt": NAMES,
            "cafe\u0301.jpg": ...,
            "caf\u00e9.txt": ROW,
            "._cafe\u0301.jpg": b"\0",
            ".DS_Store": b"",
        },
        {"caf\u00e9.jpg": None},
    ),
    "pose": (
        {"data.yaml": "kpt_shape: [2, 3]\nnames: [person, car]", "a.jpg": ..., "a.txt": f"{ROW[:-1]} 0.1 0.1 2 0 0 0"},
        {"a.jpg": None},
    ),
}


@pytest.mark.parametrize("tool", EXPORTS)
def test_exports_are_read(tmp_path, tool):
    files, expected = EXPORTS[tool]
    reading = read(write(tmp_path, files))
    assert (reading.format, reading.dataset.classes) == ("yolo", ("person", "car"))
    assert boxes(reading) == dict.fromkeys(expected, CAR)
    assert subsets(reading) == expected
    assert set(reading.problems.counts()) <= {Kind.NOTE}


def test_a_box_row_and_a_polygon_row_give_two_boxes(tmp_path):
    reading = read(one_image(tmp_path, ROW + "0 0.1 0.2 0.3 0.1 0.2 0.6\n"))
    assert boxes(reading)["a.jpg"] == [*CAR, ("person", 10, 5, 30, 30)]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + ROW * 2,
        (ROW * 2).replace("\n", "\r\n"),
        (ROW * 2).replace("\n", "\r"),
        (ROW * 2).replace(" ", "\t"),
        f"\n\n  {ROW}\n \n{ROW}\n",
        f"\ufeff{ROW}\ufeff{ROW}",
        "1.0 5e-1 .5 +0.2 0.40\n" * 2,
    ],
)
def test_a_file_as_editors_save_it_gives_the_clean_boxes(tmp_path, text):
    assert boxes(read(one_image(tmp_path, text)))["a.jpg"] == CAR * 2


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1 0.5 0.5 0.2", "found 4 fields"),
        ("1 0.5 0.5 0.2 0.4 0.93", "found 6 fields"),
        ("1,0.5,0.5,0.2,0.4", "separate them with spaces"),
        ("1 0,5 0,5 0,2 0,4", "write decimals with a point"),
        ("1 nan 0.5 0.2 0.4", "not a usable number"),
        ("car 0.5 0.5 0.2 0.4", "'car' is not a number"),
        ("2 0.5 0.5 0.2 0.4", "unknown class 2; classes.txt names 2"),
        ("-1 0.5 0.5 0.2 0.4", "unknown class -1"),
        ("1 50 25 20 20", "looks like pixels"),
    ],
)
def test_a_malformed_row_is_named_with_file_line_and_cause(tmp_path, row, cause):
    message = refusal(one_image(tmp_path, f"{ROW}\n{row}\n"))
    assert message.startswith("a.txt, line 3: ") and cause in message


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_another_encoding_is_named(tmp_path, encoding):
    assert "UTF-8" in refusal(one_image(tmp_path, ROW.encode(encoding)))


def test_class_names_stay_text(tmp_path):
    names = "names: [no, 007, 1.10, 人, =1+1, cup (small), null]"
    reading = read(write(tmp_path, {"data.yaml": names, "a.jpg": ..., "a.txt": ROW}))
    assert reading.dataset.classes == ("no", "007", "1.10", "人", "=1+1", "cup (small)", "null")


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "no class names"),
        ({"data.yaml": "nc: 3\nnames: [a, b]"}, "`nc` is 3"),
        ({"data.yaml": "names: [a, a]"}, "both called 'a'"),
        ({"data.yaml": "names:\n\t0: a"}, "line 2 is not valid YAML"),
        ({"data.yaml": "names: [car, person]", "classes.txt": NAMES}, "is class 1 in data.yaml and 0 in classes.txt"),
        ({"a.yaml": "names: [a, b]", "b.yaml": "names: [c, d]"}, "name different classes"),
    ],
)
def test_doubtful_class_names_stop_the_run(tmp_path, files, cause):
    assert cause in refusal(write(tmp_path, {"a.jpg": ..., "a.txt": ROW, **files}))


def test_each_folder_may_number_its_classes_its_own_way(tmp_path):
    one_image(tmp_path / "monday")
    one_image(tmp_path / "tuesday", **{"classes.txt": "car\ndog\n"})
    assert {name: rows[0][0] for name, rows in boxes(read(tmp_path)).items()} == {
        "monday/a.jpg": "car",
        "tuesday/a.jpg": "dog",
    }


def test_a_label_never_goes_to_a_namesake_in_another_folder(tmp_path):
    files = {"images/cam1/1.jpg": ..., "labels/cam1/1.txt": ROW, "images/cam1/2.jpg": ..., "labels/cam2/2.txt": ROW}
    reading = read(write(tmp_path, {"classes.txt": NAMES, **files}))
    assert boxes(reading) == {"images/cam1/1.jpg": CAR, "images/cam1/2.jpg": []}
    assert found(reading, Kind.MISSING_IMAGE) == ["labels/cam2/2.txt"]


def test_a_label_that_fits_two_images_stops_the_run(tmp_path):
    assert "could belong to a.jpg or to a.png" in refusal(one_image(tmp_path, **{"a.png": ...}))


def test_one_folder_for_train_and_val_is_train(tmp_path):
    yaml = "train: images\nval: images\ntest: test/images\nnames: [person, car]"
    reading = read(write(tmp_path, {"data.yaml": yaml, "images/a.jpg": ..., "labels/a.txt": ROW}) / "data.yaml")
    assert subsets(reading) == {"images/a.jpg": "train"}
    absent, repeated = found(reading, Kind.NOTE)
    assert "'test/images', is not in the source" in absent and "are in train already" in repeated
