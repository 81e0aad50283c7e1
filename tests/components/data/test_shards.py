import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from components.data.shards import open_shards, open_signatures, write_shards
from components.errors import UserError
from tests.dataset_files import as_coco, generated_dataset, read, write


@pytest.fixture
def reading(tmp_path):
    dataset = generated_dataset(0, 12, ["人", "=1+1"], (0, 4), pictures=10)
    return read(write(tmp_path / "source", dict(as_coco(dataset))), attributes={"camera": "(cam .)"})


@pytest.fixture
def shards(reading, tmp_path):
    write_shards(reading.dataset, tmp_path / "shards", reading.signatures, shard_bytes=8000)
    return tmp_path / "shards"


def facts(dataset):
    return [(s.name, s.width, s.height, s.attributes, s.subset) for s in dataset.samples], dataset.category_ids


def test_shards_give_back_the_dataset(reading, shards):
    original, again = reading.dataset, open_shards(shards)
    assert len(list(shards.glob("images-*"))) > 1
    assert (again.fingerprint, facts(again)) == (original.fingerprint, facts(original))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(again.encoded, again.samples * 5)) == list(map(original.encoded, original.samples)) * 5
    np.testing.assert_array_equal(open_signatures(shards), reading.signatures)


def test_the_same_dataset_gives_the_same_bytes(reading, shards, tmp_path):
    write_shards(open_shards(shards), tmp_path / "again", reading.signatures, shard_bytes=8000)
    first, second = ({path.name: path.read_bytes() for path in each.iterdir()} for each in (shards, tmp_path / "again"))
    assert first == second


def test_shards_of_format_1_still_open():
    folder = Path(__file__).parent / "shards-format-1"
    dataset = open_shards(folder)
    [sample] = dataset.samples
    assert (dataset.classes, sample.boxes_xyxy.tolist(), sample.subset) == (("car",), [[2, 1, 6, 3]], "train")
    assert (sample.name, sample.labels.tolist(), sample.crowd.tolist()) == ("train/a.png", [0], [False])
    image, signatures = dataset.image(sample), open_signatures(folder)
    assert (image.shape, image[0, 1].tolist()) == ((4, 8, 3), [82, 57, 11])
    assert (signatures.shape, signatures.sum()) == ((1, 32, 32), 164224)


def test_a_newer_format_is_refused(shards):
    write(shards, {"manifest.json": json.loads((shards / "manifest.json").read_bytes()) | {"format_version": 2}})
    with pytest.raises(UserError, match=r"format 2.*Upgrade"):
        open_shards(shards)


@pytest.mark.parametrize("name", ["manifest.json", "labels.safetensors", "signatures.safetensors", "images-00001.bin"])
@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:-2] + b"!" + data[-1:]])
def test_damage_is_named(shards, name, damage):
    write(shards, {name: damage((shards / name).read_bytes())})
    with pytest.raises(UserError, match=f"{name} is damaged"):
        dataset = open_shards(shards)
        open_signatures(shards)
        list(map(dataset.encoded, dataset.samples))


def test_a_failed_write_leaves_the_earlier_shards(reading, shards, tmp_path):
    (tmp_path / "source" / reading.dataset.samples[0].name).write_bytes(b"replaced meanwhile")
    with pytest.raises(UserError, match="changed while it was being read"):
        write_shards(reading.dataset, shards)
    assert open_shards(shards).fingerprint == reading.dataset.fingerprint
