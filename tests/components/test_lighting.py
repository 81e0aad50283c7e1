import numpy as np
import pytest

from components.errors import UserError
from components.lighting import (
    AugmentConfig,
    Condition,
    LightingConditions,
    LightingRanges,
    read_conditions,
    read_ranges,
    write_treatment,
)
from components.lighting_preview import example_tiles, preview_sheet
from tests.split_samples import pictures


def test_a_condition_follows_the_formula():
    assert Condition().table().tolist() == list(range(256))
    assert Condition(gamma=2).table()[[0, 51, 255]].tolist() == [0, 10, 255]
    assert Condition(contrast=0.4).table()[[0, 100, 255]].tolist() == [0, 40, 102]
    assert Condition(contrast=2).table()[200] == 255


def test_the_files_read_back_and_refuse_another_kind_or_version(tmp_path):
    path, ranges, conditions = tmp_path / "file.json", LightingRanges(0.3, (1, 3)), LightingConditions((), (0.5,))
    write_treatment(path, conditions)
    assert read_conditions(path) == conditions
    write_treatment(path, ranges)
    assert read_ranges(path) == ranges
    with pytest.raises(UserError, match="lowlight augment"):
        read_conditions(path)
    path.write_text('{"format_version": 2}')
    with pytest.raises(UserError, match="format version 2"):
        read_ranges(path)


@pytest.mark.parametrize(
    "fields", [{"gamma": (2, 1)}, {"contrast": (0, 1)}, {"gamma": (1, np.inf)}, {"probability": 2}]
)
def test_a_wrong_range_names_its_key(fields):
    with pytest.raises(UserError, match=f"augment.train.{next(iter(fields))}"):
        LightingRanges(**fields)


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (900, 3)])
def test_the_preview_shows_each_treatment_of_any_picture(size):
    tiles = example_tiles(pictures({"grey": np.full((*size, 3), 100, np.uint8)}))
    sheet = preview_sheet(tiles, AugmentConfig(evaluate=LightingConditions(gamma=(2,), contrast=(0.6,))))
    levels = list(dict.fromkeys(sheet[-20, :, 0].tolist()))[1:]
    assert levels == [100, 39, 60, 160, 16]
