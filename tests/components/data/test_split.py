import itertools
from collections import Counter

import numpy as np
import pytest

from components.data.dataset import SUBSETS
from components.data.split import split_dataset
from components.data.split_config import SplitConfig, parse_ratio
from components.data.split_report import describe_split, split_report
from components.errors import UserError
from tests.split_samples import dataset_of, pictures, sample, scenes


def split(samples, ratio="8:1:1", seed=0, group_by="auto"):
    """Only identical files count as copies here, so no pixels are needed."""
    return split_dataset(dataset_of(samples), ratio, SplitConfig(group_by, similarity=1), seed)


def photos(count, prefix="photo", **fields):
    return [sample(f"{prefix}{number}.jpg", **fields) for number in range(count)]


def videos(lengths):
    return [one for video, length in enumerate(lengths) for one in photos(length, f"video{video}/frame")]


def counts(result):
    return [len(names) for names in result.names.values()]


def sides_by(result, key):
    return Counter(group for group, _ in {(key(name), side) for name, side in result.subset_of.items()})


@pytest.mark.parametrize("text", ["8:1:1", " 80 : 10 : 10 ", "0.8:.1:.1", "80%/10%/10%", "8\uff1a1\uff1a1"])
def test_a_ratio_is_read_as_people_type_it(text):
    assert parse_ratio(text) == pytest.approx((0.8, 0.1, 0.1))


@pytest.mark.parametrize("text", ["", "8:2", "8:1:1:1", "-8:1:1", "nan:1:1", "offical", "28861", "9:1:0"])
def test_a_wrong_ratio_is_named(text):
    with pytest.raises(UserError, match=f'data.split .*"{text}"'):
        parse_ratio(text)


@pytest.mark.parametrize("seed", range(20))
def test_any_ratio_is_met_with_no_image_dropped_and_no_copy_parted(seed):
    rng = np.random.default_rng(seed)
    total, parts = int(rng.integers(200, 1500)), rng.integers(1, 10, 3)
    contents = rng.integers(total, size=total)
    samples = [sample(f"{content}-{number}", b"%d" % content) for number, content in enumerate(contents)]
    result = split(samples, ":".join(map(str, parts)), seed)

    assert sorted(itertools.chain(*result.names.values())) == sorted(one.name for one in samples)
    assert np.array(counts(result)) / total == pytest.approx(parts / parts.sum(), abs=0.01)
    assert set(sides_by(result, lambda name: name.split("-")[0]).values()) == {1}
    shuffled = [samples[at] for at in rng.permutation(total)]
    assert split(shuffled, ":".join(map(str, parts)), seed).names == result.names


def test_the_seed_decides_and_a_rename_does_not():
    samples = photos(200)
    assert len(set(split(samples, seed=1).names["test"]) & set(split(samples, seed=2).names["test"])) < 10
    renamed = split([sample(one.name[::-1], one.name.encode()) for one in samples])
    assert {name[::-1]: side for name, side in renamed.subset_of.items()} == split(samples).subset_of


@pytest.mark.parametrize("ratio", ["8:1:1", "6:2:2"])
@pytest.mark.parametrize("copies", [False, True], ids=["new pictures", "copies of old ones"])
def test_a_tenth_more_images_moves_under_two_percent(ratio, copies):
    old = photos(1000)
    new = [sample(f"copy of {one.name}", one.name.encode()) for one in old[:100]] if copies else photos(100, "new")
    for seed in range(10):
        before, after = split(old, ratio, seed).subset_of, split(old + new, ratio, seed).subset_of
        assert sum(after[name] != side for name, side in before.items()) < 20


def test_altered_copies_follow_their_original():
    originals = scenes(12)
    images = {f"{number}-a": image for number, image in enumerate(originals)}
    images |= {f"{number}-b": image[::2, ::2] // 2 for number, image in enumerate(originals)}
    result = split_dataset(pictures(images), "1:1:1", SplitConfig(), 0)
    assert counts(result) == [8, 8, 8]
    assert set(sides_by(result, lambda name: name[:-2]).values()) == {1}


@pytest.mark.parametrize(("total", "expected"), [(3, [1, 1, 1]), (6, [4, 1, 1]), (10, [8, 1, 1]), (48, [38, 5, 5])])
def test_small_data_fills_every_side(total, expected):
    assert counts(split(photos(total))) == expected


@pytest.mark.parametrize("seed", range(25))
def test_a_few_long_videos_come_as_near_the_ratio_as_exhaustive_search(seed):
    lengths = np.random.default_rng(seed).integers(1, 60, 3 + seed % 6)
    targets, slack = np.array([0.6, 0.2, 0.2]) * lengths.sum(), 0.01 * lengths.sum()

    def excess(sizes):
        worst_shortfall = ((targets - slack - sizes) / (0.6, 0.2, 0.2)).clip(min=0).max()
        return (np.abs(sizes - targets) - slack).clip(min=0).sum() + worst_shortfall

    every = (np.bincount(sides, lengths, 3) for sides in itertools.product(range(3), repeat=len(lengths)))
    best = min(excess(sizes) for sizes in every if sizes.all())
    result = split(videos(lengths), "6:2:2", seed, "folder")
    assert all(counts(result))
    assert excess(np.array(counts(result))) == pytest.approx(best, abs=0.02)
    assert set(sides_by(result, lambda name: name.split("/")[0]).values()) == {1}
    assert bool(result.notes) == (best > 1e-6)


def test_val_and_test_share_what_a_huge_group_leaves():
    result = split(videos([180] + [1] * 20), group_by="folder")
    assert counts(result) == [180, 10, 10]
    assert "largest such group has 180" in result.notes[0]


@pytest.mark.parametrize("seed", range(5))
def test_every_side_gets_a_box_among_many_backgrounds(seed):
    result = split(photos(3) + photos(97, "empty", boxes=0), seed=seed)
    assert sorted(result.subset_of[one.name] for one in photos(3)) == sorted(SUBSETS)
    assert np.abs(np.array(counts(result)) - (80, 10, 10)).max() <= 1


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ([], "no images"),
        (photos(2), "would be empty"),
        (photos(2) + photos(9, "empty", boxes=0), "hold only 2"),
        (photos(50, content=b"one picture"), "largest such group has 50"),
    ],
)
def test_an_empty_side_is_refused_with_its_cause(samples, message):
    with pytest.raises(UserError, match=message):
        split(samples)


@pytest.mark.parametrize(
    ("group_by", "template"),
    [
        ("Folder", "images/{subset}/camera{video}/{frame}.jpg"),
        (r"(.+)_\d+\.", "clip_{video}_{frame}.jpg"),
        (r"cam\d+", "{frame}-cam{video}.jpg"),
        ("auto", "{subset}/images/photo{video}_jpg.rf.{frame:032x}.jpg"),
    ],
)
def test_frames_stay_together_by_folder_or_name(group_by, template):
    video_of = {template.format(video=v, frame=f, subset=SUBSETS[f % 3]): v for v in range(20) for f in range(5)}
    samples = [sample(name) for name in video_of]
    result = split(samples, group_by=group_by)
    assert counts(result) == [80, 10, 10]
    assert set(sides_by(result, video_of.get).values()) == {1}
    assert max(sides_by(split(samples, group_by="none"), video_of.get).values()) > 1


def test_a_pattern_that_misses_is_reported():
    with pytest.raises(UserError, match=r"split\.group_by must be"):
        SplitConfig("*_frame")
    for group_by in ("folders", "folder"):
        with pytest.raises(UserError, match=r"finds no video.*photo0\.jpg"):
            split(photos(10), group_by=group_by)
    assert "for 90 of the images" in split(videos([5, 5]) + photos(90), group_by="folder").notes[0]


def published(**sizes):
    return [one for subset, size in sizes.items() for one in photos(size, subset, subset=subset)]


def test_official_stays_as_published_and_reports_what_crosses():
    samples = [*published(train=5, val=3, test=4), sample("again.jpg", b"train0.jpg", "test")]
    result = split(samples, "Official")
    assert result.subset_of == {one.name: one.subset for one in samples}
    report = split_report(dataset_of(samples), result)
    assert report["crossing"] == [{"train": "train0.jpg", "test": "again.jpg"}]
    assert (report["crossing_pairs"], report["leaked_images"], report["test"]["images"]) == (1, 1, 5)
    assert "again.jpg (test) = train0.jpg (train)" in describe_split(report)


@pytest.mark.parametrize(("present", "absent"), [("val", "test"), ("test", "val")])
def test_official_borrows_a_missing_side_from_train_without_a_new_leak(present, absent):
    held_out = published(**{present: 30})
    copies = [sample(f"copy-{one.name}", one.name.encode(), "train") for one in held_out]
    result = split(published(train=100) + held_out + copies, "official")
    assert result.names[present] == sorted(one.name for one in held_out)
    assert [name[:5] for name in result.names[absent]] == ["train"] * 10
    assert result.notes == [f"The source has no {absent} set, so 10 of its training images are held out as {absent}."]


def test_official_places_unlisted_images_with_their_copies_or_in_train():
    result = split([*published(train=2, val=2, test=2), sample("new"), sample("copy", b"test0.jpg")], "official")
    assert (result.subset_of["new"], result.subset_of["copy"]) == ("train", "test")
    assert "omits 2" in result.notes[0]


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (photos(9), "no split of its own"),
        (published(train=9), "only train images"),
        (published(val=4, test=4), "only val and test"),
        (published(train=1, val=4), "test subset would be empty"),
        (published(train=4, val=4) + photos(3, subset="test", boxes=0), "test set has no boxes"),
    ],
)
def test_official_refuses_a_source_that_cannot_give_three_sides(samples, message):
    with pytest.raises(UserError, match=message):
        split(samples, "official")
