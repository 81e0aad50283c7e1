import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from components.errors import UserError
from components.serving.export import export_onnx
from components.serving.runtime import OnnxDetector, decode_image
from components.serving.video import Video
from pipeline.cli import app
from tests.detection_samples import CLASSES, picture, png, write_model


def lowlight(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def predicted(*arguments):
    return json.loads(lowlight("predict", *arguments, "--json", "-"))


def write_video(name, codec, frames=12):
    writer = cv2.VideoWriter(name, cv2.VideoWriter.fourcc(*codec), 10, (128, 96))
    for seed in range(frames):
        writer.write(picture(seed, 128, 96))
    writer.release()


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    weights = write_model(tmp_path_factory.mktemp("model") / "model.safetensors")
    weights.with_suffix(".onnx").write_bytes(export_onnx(weights, confidence=0.1))
    return weights.parent


@pytest.fixture(autouse=True)
def folder(evaluated, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(evaluated, tmp_path / "here"))
    Path("night/街").mkdir(parents=True)
    for seed, name in enumerate(["night/a.png", "night/街/a.PNG"]):
        Path(name).write_bytes(png(picture(seed, 300, 180)))
    for name in ("night/notes.txt", "night/._a.png"):
        Path(name).write_text("not a picture")


def test_a_folder_gives_records_and_annotated_copies():
    printed = lowlight("predict", "model.onnx", "night", "night/a.png", "--json", "boxes.json", "--output", "drawn")
    records, detector = json.loads(Path("boxes.json").read_text()), OnnxDetector("model.onnx", threads=1)
    names = ["night/a.png", "night/街/a.PNG"]
    assert [line.split(":")[0] for line in printed.splitlines()] == names
    assert records == [record for name in names for record in detector.predict(Path(name).read_bytes(), name)]
    assert {record["image"] for record in records} == set(names)
    for record in records:
        left, top, right, bottom = record["box"]
        assert list(record) == ["image", "label", "score", "box"]
        assert record["label"] in CLASSES
        assert 0 <= left < right <= 300
        assert 0 <= top < bottom <= 180
    drawn = decode_image(Path("drawn/街/a.PNG").read_bytes())
    assert 0 < (drawn != picture(1, 300, 180)).any(2).mean() < 1


def test_weights_take_the_confidence_of_their_own_export_only():
    tuned = predicted("model.onnx", "night")
    assert 0.1 < min(record["score"] for record in tuned) < 0.25
    assert predicted("model.safetensors", "night") == tuned
    shutil.copy("model.safetensors", "alone.safetensors")
    assert predicted("alone.safetensors", "night", "--confidence", "0.1") == tuned
    write_model(Path("model.safetensors"), seed=1)
    retrained = predicted("model.safetensors", "night")
    assert retrained != predicted("model.onnx", "night", "--confidence", "0.25")
    assert all(record["score"] > 0.25 for record in retrained)


def test_export_keeps_the_evaluated_file_and_never_replaces_weights():
    evaluated = Path("model.onnx").read_bytes()
    lowlight("export", "model.safetensors")
    assert Path("model.onnx").read_bytes() == evaluated
    with pytest.raises(UserError, match="never overwritten"):
        lowlight("export", "model.safetensors", "--output", "./model.safetensors")
    with pytest.raises(UserError, match="not a weights file"):
        lowlight("export", "model.onnx", "--output", "other.onnx")


def test_a_rotated_photo_gives_the_boxes_of_the_upright_one():
    exif, buffer = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.fromarray(picture(0, 100, 40)).save(buffer, "JPEG", exif=exif)
    Path("turned.jpg").write_bytes(buffer.getvalue() + b"trailer")
    Path("upright.png").write_bytes(png(np.rot90(np.array(Image.open(buffer)), -1)))
    turned, upright = (predicted("model.onnx", name, "--confidence", "0.02") for name in ("turned.jpg", "upright.png"))
    assert [record["box"] for record in turned] == [record["box"] for record in upright] != []


def test_unreadable_files_are_reported_and_the_rest_are_done():
    expected = predicted("model.onnx", "night")
    Path("night/0-cut.png").write_bytes(png(picture(0))[:200])
    Path("night/empty.mp4").touch()
    program = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import pipeline.cli as c; c.main()"
    arguments = ["predict", "model.safetensors", "night", "absent.jpg", "--json", "boxes.json"]
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)
    assert done.returncode == 1
    assert all(f"Could not read {name}" in done.stderr for name in ("night/0-cut.png", "night/empty.mp4", "absent.jpg"))
    assert json.loads(Path("boxes.json").read_text()) == expected
    loaded = set(done.stdout.splitlines()[-1].split())
    assert loaded & {"onnxruntime", "torch", "mlflow", "ray", "matplotlib"} == {"onnxruntime"}


@pytest.mark.parametrize(("name", "codec", "copy"), [("a.mp4", "mp4v", "a.mp4"), ("a.avi", "MJPG", "a.avi.mp4")])
def test_a_video_gives_each_frame_in_order_and_an_annotated_copy(name, codec, copy):
    write_video(name, codec)
    records, detector = predicted("model.onnx", name, "--output", "drawn"), OnnxDetector("model.onnx", threads=1)
    found = [detector.records(detector.detect(frame), name) for frame in Video(Path(name)).frames()]
    assert records == [record | {"frame": number} for number, frame in enumerate(found) for record in frame] != []
    drawn = Video(Path("drawn", copy))
    assert (drawn.frame_rate, [frame.shape for frame in drawn.frames()]) == (10, [(96, 128, 3)] * 12)


def test_a_video_that_is_cut_short_is_reported_and_its_frames_are_kept():
    write_video("cut.avi", "MJPG")
    whole = Path("cut.avi").read_bytes()
    Path("cut.avi").write_bytes(whole[: len(whole) // 2])
    with pytest.raises(UserError, match="1 of 1 files"):
        lowlight("predict", "model.onnx", "cut.avi", "--json", "boxes.json")
    assert 0 < max(record["frame"] for record in json.loads(Path("boxes.json").read_text())) < 8


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model.onnx night --output night", "never overwritten"),
        ("model.onnx night --output link", "never overwritten"),
        ("model.onnx night --output night/街", "never overwritten"),
        ("model.onnx night --json model.onnx", "never overwritten"),
        ("model.onnx --json night/a.png night/街", "names a picture"),
        ("model.onnx night --json night", "is a folder"),
        ("model.onnx night --confidence 25", "between 0 and 1"),
        ("model.onnx night/notes.txt --json boxes.json", "no input could be read"),
        ("model.onnx empty", "holds no images"),
        ("absent.onnx night", "is missing"),
        ("night/a.png night", "not a readable ONNX model"),
        ("cut.safetensors night", "damaged"),
    ],
)
def test_a_mistake_is_named_and_changes_no_file(arguments, message):
    def files():
        return {path: path.stat().st_mtime_ns for path in Path().rglob("*")}

    Path("link").symlink_to("night")
    Path("empty").mkdir()
    shutil.copy("night/a.png", "night/街/a.png")
    Path("cut.safetensors").write_bytes(Path("model.safetensors").read_bytes()[:100_000])
    before = files()
    with pytest.raises(UserError, match=message):
        lowlight("predict", *arguments.split())
    assert files() == before
