import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from components.data.duplicates import signature
from components.data.shards import write_shards
from components.data.split_file import read_split
from components.errors import UserError
from components.lighting import read_conditions
from pipeline.commands.preparation import app
from pipeline.workspace import Workspace
from tests.split_samples import pictures, scenes


def lowlight(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    shutil.copy(Path(__file__).parents[2] / "params.yaml", tmp_path)
    monkeypatch.chdir(tmp_path)
    images = {f"{number}.bmp": image for number, image in enumerate(scenes(9))}
    images["copy.bmp"] = images["0.bmp"] // 2
    workspace = Workspace(tmp_path)
    write_shards(pictures(images), workspace.shards, np.stack([signature(image) for image in images.values()]))
    return workspace


def test_split_writes_its_files_and_a_mistake_leaves_them_whole(workspace):
    assert "Duplicate pairs: 1, of which 0 cross" in lowlight("split", "--set", "data.split=6:2:2")
    split = read_split(workspace.split)
    report = json.loads((workspace.data / "split-report.json").read_text())
    assert [len(names) for names in split.values()] == [report[subset]["images"] for subset in split] == [6, 2, 2]
    with pytest.raises(UserError, match="no split of its own"):
        lowlight("split", "--set", "data.split=official")
    assert read_split(workspace.split) == split


def test_new_evaluation_conditions_leave_the_training_file_unchanged(workspace):
    with pytest.raises(UserError, match="lowlight split"):
        lowlight("augment")
    lowlight("split")
    lowlight("augment")
    preview = workspace.lighting_ranges.with_name("preview.png")
    ranges, sheet = workspace.lighting_ranges.read_bytes(), preview.read_bytes()
    lowlight("augment", "--set", "augment.evaluate.gamma=[3]")
    assert read_conditions(workspace.lighting_conditions).gamma == (3,)
    assert workspace.lighting_ranges.read_bytes() == ranges
    assert preview.read_bytes() != sheet
