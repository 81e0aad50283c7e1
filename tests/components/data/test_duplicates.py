import zipfile
from dataclasses import replace

import cv2
import numpy as np
import pytest

from components.data import duplicates
from components.data.duplicates import connected_groups, find_duplicates
from components.lighting import Condition
from tests.split_samples import dataset_of, pictures, sample, scenes


def jpeg(image, quality):
    return cv2.imdecode(cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, quality))[1], cv2.IMREAD_COLOR)


def next_frame(image):
    noise = np.random.default_rng(0).normal(0, 3, image.shape)
    return (np.roll(image, (2, 4), (0, 1)) + noise).clip(0, 255).astype(np.uint8)


EDITS = {
    "halved": lambda image: cv2.resize(image, None, fx=0.5, fy=0.5),
    "stretched": lambda image: cv2.resize(image, (400, 400)),
    "re-encoded": lambda image: jpeg(image, 50),
    "brightened": lambda image: Condition(gamma=0.5).table()[image],
    "darkened": lambda image: Condition(gamma=1.3, contrast=0.7).table()[image],
    "tinted": lambda image: (image * (0.6, 0.9, 1.0)).astype(np.uint8),
    "grey": lambda image: cv2.merge([cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)] * 3),
    "mirrored": lambda image: image[:, ::-1],
    "next frame": next_frame,
    "identical": lambda image: image,
}


@pytest.fixture(scope="module")
def originals():
    return scenes(30)


@pytest.mark.parametrize("edit", EDITS)
def test_each_copy_is_paired_with_its_original_and_nothing_else(originals, edit):
    images = [*originals, *map(EDITS[edit], originals)]
    found = find_duplicates(pictures({str(number): image for number, image in enumerate(images)}))
    assert found == [(number, number + 30) for number in range(30)]


def look_alike(kind, rng):
    y, x = np.mgrid[:120, :160]
    image = rng.normal(8, 3, (120, 160, 3))
    if kind == "glow":
        image += 60 * np.exp(-((x - 80) ** 2 + (y - 60) ** 2) / 3000)[..., None]
    elif kind == "border":
        image[:10] = image[-10:] = image[:, :10] = image[:, -10:] = 255
    elif kind == "horizon":
        image[:50] += 70
    elif kind == "lamp":
        cv2.circle(image, rng.integers(30, 90, 2).tolist(), int(rng.integers(3, 9)), (250, 250, 250), cv2.FILLED)
    elif kind == "flat":
        image[:] = rng.integers(0, 40, 3)
    return image.clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("kind", ["noise", "glow", "border", "horizon", "lamp", "flat"])
def test_dark_pictures_that_only_look_alike_stay_apart(kind):
    rng = np.random.default_rng(0)
    assert find_duplicates(pictures({str(number): look_alike(kind, rng) for number in range(20)})) == []


def test_a_threshold_of_one_finds_identical_files_only(originals):
    dataset = pictures({"a": originals[0], "b": jpeg(originals[0], 95), "c": originals[0]})
    assert find_duplicates(dataset, threshold=1) == [(0, 2)]


def test_the_order_of_the_files_changes_no_pair(originals):
    frames = {f"{n}-{step}": np.roll(image, step, 1) for n, image in enumerate(originals[:4]) for step in range(6)}
    forward = pictures(frames)
    backward = replace(forward, samples=forward.samples[::-1])
    pairs = [{frozenset(d.samples[at].name for at in pair) for pair in find_duplicates(d)} for d in (forward, backward)]
    assert pairs[0] == pairs[1]
    assert len(pairs[0]) >= 4 * 5


@pytest.mark.parametrize(("detail", "groups"), [(2, 1), (40, 600)], ids=["one video", "look-alikes"])
def test_comparisons_grow_with_the_images_even_when_every_pair_is_a_candidate(monkeypatch, detail, groups):
    rng = np.random.default_rng(0)
    broad = cv2.resize(rng.normal(128, 45, (8, 8)), (32, 32), interpolation=cv2.INTER_CUBIC)
    signatures = (broad + rng.normal(0, detail, (600, 32, 32))).clip(0, 255).astype(np.uint8)
    compared, similarity = [], duplicates.similarity
    monkeypatch.setattr(duplicates, "similarity", lambda a, b: compared.append(len(a)) or similarity(a, b))
    pairs = find_duplicates(dataset_of(sample(str(number)) for number in range(600)), signatures)
    assert len(set(connected_groups(600, pairs))) == groups
    assert 599 <= sum(compared) < 20 * 600


def test_exdarks_known_copies_are_found_and_its_look_alikes_are_not(real_data):
    copies = [("01506", "01800"), ("04200", "07203"), ("00865", "00866"), ("06048", "06049")]
    look_alikes = ["03114", "03673", "04199", "05219", "04450", "06678", "07066", "04052", "04235"]
    wanted, files = {*np.ravel(copies), *look_alikes}, {}
    for path in (real_data / "exdark-640").glob("ExDark-*.zip"):
        with zipfile.ZipFile(path) as archive:
            files |= {name[-10:-5]: archive.read(name) for name in archive.namelist() if name[-10:-5] in wanted}
    names = sorted(wanted)
    found = find_duplicates(dataset_of([sample(name, files[name]) for name in names], files))
    assert {(names[first], names[second]) for first, second in found} == set(copies)
