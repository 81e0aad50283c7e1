"""`s3://` sources, against SeaweedFS on loopback."""

import shutil

import pytest

from components.data.config import DataConfig
from components.data.remote.transfer import partial_path
from components.data.sources import source_fingerprint
from tests.dataset_files import boxes, picture, read, refusal, write

pytestmark = pytest.mark.cluster

FILES = {"classes.txt": b"car", "images/a b.jpg": picture(), "labels/a b.txt": b"0 0.5 0.5 0.2 0.4"}
EXPECTED = {"images/a b.jpg": [("car", 40, 15, 60, 35)]}


@pytest.fixture
def s3(s3_server, monkeypatch):
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    for name, value in (s3_server.environment | {"NO_PROXY": "127.0.0.1"}).items():
        monkeypatch.setenv(name, value)
    return s3_server.client


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_prefix_is_followed_as_it_changes(s3, tmp_path):
    for name, content in FILES.items():
        s3.put_object(Bucket="data", Key=f"sets/night/{name}", Body=content)
    s3.put_object(Bucket="data", Key="sets/night-2/other.jpg", Body=picture())
    config = DataConfig("s3://data/sets/night")
    reading, before = read(config.source), source_fingerprint(config, tmp_path)
    assert (reading.dataset.name, boxes(reading), reading.problems.counts()) == ("night", EXPECTED, {})
    assert source_fingerprint(config, tmp_path) == before

    s3.put_object(Bucket="data", Key="sets/night/classes.txt", Body=b"bus")
    assert source_fingerprint(config, tmp_path) != before
    assert read(config.source).dataset.classes == ("bus",)
    assert len(list(tmp_path.glob(".lowlight/downloads/*/*"))) == len(FILES)


def test_an_archive_continues_from_the_part_that_is_held(s3, tmp_path):
    archive = tmp_path / shutil.make_archive("night", "tar", write(tmp_path / "files", FILES))
    s3.upload_file(archive, "data", "night.tar")
    assert boxes(read("s3://data/night.tar")) == EXPECTED

    copy = next(tmp_path.rglob("*.sha256")).with_suffix("")
    copy.unlink()
    partial_path(copy).write_bytes(b"x" * 1000)  # marked, to show that these bytes are not fetched again
    assert "not a zip or tar archive" in refusal("s3://data/night.tar")
    assert copy.read_bytes() == b"x" * 1000 + archive.read_bytes()[1000:]


def test_what_is_missing_or_forbidden_is_named(s3, monkeypatch):
    assert "nothing under it" in refusal("s3://data/nothing")
    assert "404" in refusal("s3://data/nothing.zip")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    assert "SignatureDoesNotMatch" in refusal("s3://data/sets/night")
