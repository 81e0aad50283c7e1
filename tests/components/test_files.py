import sys

import pytest

from components.files import replacing, replacing_folder, write_text
from tests.workspaces import run

DIES_WHILE_WRITING = """
import os, pathlib
from components.files import replacing, replacing_folder
with replacing(pathlib.Path("result")) as file, replacing_folder(pathlib.Path("folder")) as folder:
    file.write_text("half"), (folder / "part").write_text("half")
    os._exit(9)
"""


def test_a_kill_leaves_the_old_content_and_the_next_write_sweeps_up(tmp_path):
    (tmp_path / "result").write_text("old")
    run(tmp_path, sys.executable, "-c", DIES_WHILE_WRITING, status=9)
    assert (tmp_path / "result").read_text() == "old" and len(list(tmp_path.iterdir())) == 3
    write_text(tmp_path / "result", "new")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("result", "new")]


def test_a_living_writers_scratch_is_left_alone(tmp_path):
    with replacing(tmp_path / "ours") as scratch:
        scratch.write_text("whole")
        write = "import pathlib, components.files as files; files.write_text(pathlib.Path('theirs'), '')"
        run(tmp_path, sys.executable, "-c", write)
    assert (tmp_path / "ours").read_text() == "whole"


def test_an_error_leaves_the_old_folder(tmp_path):
    write_text(tmp_path / "folder" / "old", "")
    with pytest.raises(RuntimeError), replacing_folder(tmp_path / "folder") as scratch:
        (scratch / "new").touch()
        raise RuntimeError
    assert [path.name for path in tmp_path.rglob("*")] == ["folder", "old"]
