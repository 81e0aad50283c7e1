import cv2
import numpy as np
import pytest

from components.data.demo import generate_demo
from components.data.demo_objects import OBJECTS, draw_object
from components.data.duplicates import find_duplicates
from tests.split_samples import pictures, scenes


def generated(folder, seed, count):
    generate_demo(folder, seed, count)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.*")}


def test_the_seed_alone_decides_the_files(tmp_path):
    first, again, other = (generated(tmp_path / str(run), seed, 4) for run, seed in enumerate((1, 1, -1)))
    assert first == again
    assert all(first[name] != other[name] for name in first)


def test_scenes_are_dark_and_laid_out_as_exdark(tmp_path):
    files = generated(tmp_path, 0, 40)
    rows = [line.split() for line in files["imageclasslist.txt"].decode().splitlines()[1:]]
    assert [sum(row[4] == code for row in rows) for code in "123"] == [32, 4, 4]
    assert {row[3] for row in rows} == {"1", "2"}
    for name, *_ in rows:
        (path,) = tmp_path.glob(f"ExDark/*/{name}")
        image = cv2.imread(str(path))
        assert image.mean() < 90
        _, *boxes = files[f"ExDark_Annno/{path.parent.name}/{name}.txt"].decode().splitlines()
        assert 1 <= len(boxes) <= 4
        assert boxes[0].startswith(path.parent.name)
        for box in boxes:
            x, y, width, height = map(int, box.split()[1:5])
            assert image[y : y + height, x : x + width].shape == (height, width, 3)


@pytest.mark.parametrize("name", OBJECTS)
def test_an_object_touches_each_edge_of_its_box(name):
    for seed in range(10):
        opacity = draw_object(name, 50, 60, np.random.default_rng(seed))[..., 3]
        assert min(edge.max() for edge in (opacity[0], opacity[-1], opacity[:, 0], opacity[:, -1])) > 0.1


def test_no_two_scenes_count_as_one_picture():
    assert find_duplicates(pictures({str(number): image for number, image in enumerate(scenes(150))})) == []
