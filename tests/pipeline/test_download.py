import errno
import json
import resource
import struct
import subprocess
import sys
import tarfile
import zipfile
import zlib
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from components.data import shards
from components.data.config import DataConfig
from components.data.problems import DatasetError
from components.errors import UserError
from pipeline.cli import app
from pipeline.stages import download
from pipeline.workspace import Workspace
from tests.dataset_files import boxes, coco_json, picture, read, voc_xml, write

ROW = "0 0.5 0.5 0.2 0.4\n"
CLASSES = ["cup (small)", "人", "=1+1", "$\\frac{x$", "<b>"]
FILES = {
    "classes.txt": "\n".join(CLASSES),
    "a.jpg": ...,
    "a.txt": ROW + "3 0.95 0.5 0.2 0.4",
    "b.jpg": ...,
    "b.txt": "",
}


def run_download(folder):
    download.run(Workspace(folder), SimpleNamespace(data=DataConfig("night")))
    return results(folder)


def results(folder):
    return {path.relative_to(folder / "data").as_posix(): path.read_bytes() for path in folder.glob("data/*/*")}


def test_download_writes_shards_and_a_report_and_follows_each_change(tmp_path, capsys):
    write(tmp_path / "night", FILES)
    first = run_download(tmp_path)
    assert "2 images, 2 boxes, 5 classes" in capsys.readouterr().out
    assert json.loads(first["report/metrics.json"])["problems"] == {"clipped_box": 1, "background": 1}
    assert [row["name"] for row in json.loads(first["report/report.json"])["classes"]] == CLASSES
    assert b"a.txt, line 2" in first["report/problems.txt"] and b"b.jpg" in first["report/problems.txt"]
    assert run_download(tmp_path) == first

    write(tmp_path / "night", {"a.txt": FILES["a.txt"].replace("0.2", "0.3", 1)})
    run_download(tmp_path)
    assert shards.open_shards(tmp_path / "data/shards").samples[0].boxes_xyxy[0].tolist() == pytest.approx(
        [35, 15, 65, 35]
    )


def test_a_failure_leaves_earlier_results_whole(tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    write(tmp_path / "night", FILES)
    before = run_download(tmp_path)
    write(tmp_path / "night", {"b.txt": "0 0.5"})
    with pytest.raises(UserError, match=r"b\.txt, line 1"):
        run_download(tmp_path)
    write(tmp_path / "night", {"b.txt": ROW})
    monkeypatch.setattr(shards.safetensors.numpy, "save", full_disk)
    with pytest.raises(OSError, match="No space"):
        run_download(tmp_path)
    assert results(tmp_path) == before


def test_inspect_shows_duplicates_and_writes_the_dataset_as_read(tmp_path):
    source = write(tmp_path / "night", {**FILES, "a.jpg": picture(), "b.jpg": picture()})
    expected = boxes(read(source))
    arguments = ["inspect", str(source), "--coco", str(source / "coco.json"), "--report", str(tmp_path / "report")]
    output = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    assert "a.jpg: the same file as b.jpg" in output and "a.txt, line 2" in output
    assert all(name in output for name in CLASSES)
    assert (tmp_path / "report/samples.png").read_bytes().startswith(b"\x89PNG")
    assert boxes(read(source, format="coco")) == expected


def test_inspect_lists_every_error(tmp_path):
    result = CliRunner().invoke(app, ["inspect", str(write(tmp_path, {**FILES, "b.txt": "9 0.5 0.5 0.1 0.1\n" * 30}))])
    assert isinstance(result.exception, DatasetError) and "and 20 more" in str(result.exception)
    assert result.stdout.count("unknown class 9") == 30


def huge_picture(folder):
    header = b"IHDR" + struct.pack(">IIBBBBB", 30_000, 30_000, 8, 2, 0, 0, 0)
    content = picture(kind="PNG")
    return write(
        folder, {**FILES, "a.jpg": content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]}
    )


def huge_file(name):
    def make(folder):
        with (write(folder, FILES) / name).open("ab") as file:
            file.truncate(3 << 30)  # sparse
        return folder

    return make


def zip_bomb(folder):
    with zipfile.ZipFile(folder / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.jpg", bytes(1 << 20))
        archive.getinfo("a.jpg").file_size = 50 << 30
    return folder / "bomb.zip"


def tar_bomb(folder):
    member = tarfile.TarInfo("a.jpg")
    member.size = 50 << 30
    return write(folder, {"bomb.tar": member.tobuf() + bytes(1 << 20)}) / "bomb.tar"


OVER_A_LIMIT = {
    "pixels": huge_picture,
    "yolo boxes": lambda folder: write(folder, {**FILES, "a.txt": ROW * 500_000}),
    "voc boxes": lambda folder: write(folder, {"a.jpg": ..., "a.xml": voc_xml([("a", 1, 1, 9, 9)] * 10_001)}),
    "coco boxes": lambda folder: write(
        folder, {"a.jpg": ..., "b.json": coco_json({"a.jpg": [(1, 1, 1, 9, 9)] * 10_001}, {1: "a"})}
    ),
    "classes": lambda folder: write(folder, {**FILES, "classes.txt": "\n".join(map(str, range(10_001)))}),
    "image file": huge_file("a.jpg"),
    "label file": huge_file("a.txt"),
    "coco file": huge_file("labels.json"),
    "zip": zip_bomb,
    "tar": tar_bomb,
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on address space")
@pytest.mark.parametrize("limit", OVER_A_LIMIT)
def test_input_past_a_limit_is_refused_within_2_gb(tmp_path, limit):
    result = subprocess.run(
        [sys.executable, "-m", "pipeline", "inspect", str(OVER_A_LIMIT[limit](tmp_path))],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30)),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 2 and "limit" in result.stderr and "Traceback" not in result.stderr
