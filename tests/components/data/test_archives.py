import shutil
import tarfile
import zipfile

import pytest

from components.data import limits
from components.data.problems import Kind
from tests.dataset_files import boxes, found, picture, read, refusal, write

ROW = "0 0.5 0.5 0.2 0.4\n"
FILES = {"classes.txt": "car", "images/é.jpg": picture(), "labels/é.txt": ROW}


def zipped(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


def packed(tmp_path, kind):
    return tmp_path / shutil.make_archive(tmp_path / "night", kind, write(tmp_path / "folder", FILES))


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_an_archive_reads_as_its_folder_does(tmp_path, kind):
    reading = read(packed(tmp_path, kind))
    assert reading.dataset.name == "night"
    assert boxes(reading) == boxes(read(tmp_path / "folder")) == {"images/é.jpg": [("car", 40, 15, 60, 35)]}


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
@pytest.mark.parametrize("share", [0.02, 0.3])
def test_a_cut_archive_is_named(tmp_path, kind, share):
    archive = packed(tmp_path, kind)
    archive.write_bytes(archive.read_bytes()[: int(share * archive.stat().st_size)])
    message = refusal(archive)
    assert archive.name in message and "damaged" in message


def test_a_tar_cut_between_members_is_not_taken_for_whole(tmp_path):
    archive = packed(tmp_path, "tar")
    with tarfile.open(archive) as opened:
        last = opened.getmembers()[-1].offset
    archive.write_bytes(archive.read_bytes()[:last])
    assert "damaged or incomplete" in refusal(archive)


def test_a_flipped_byte_in_a_zip_stops_the_run(tmp_path):
    content = bytearray(zipped(tmp_path / "night.zip", FILES).read_bytes())
    content[len(content) // 2] ^= 1
    assert "night.zip is damaged" in refusal(write(tmp_path, {"night.zip": bytes(content)}) / "night.zip")


def test_names_as_windows_and_macos_pack_them(tmp_path):
    files = {"classes.txt": "car", "images\\XX.jpg": picture(), "labels/é.txt": ROW, "__MACOSX/images/._a.jpg": "x"}
    archive = zipped(tmp_path / "night.zip", files)
    archive.write_bytes(archive.read_bytes().replace(b"XX.jpg", "é.jpg".encode()))  # UTF-8, but not marked so
    reading = read(archive)
    assert list(boxes(reading)) == ["images/é.jpg"] and not reading.problems.counts()


@pytest.mark.parametrize("name", ["../outside.txt", "a/../../outside.txt", "..\\outside.txt", "ABSOLUTE", "C:\\x.txt"])
def test_a_member_that_points_outside_is_refused(tmp_path, name):
    (tmp_path / "inside").mkdir()
    name = name.replace("ABSOLUTE", str(tmp_path / "outside.txt"))
    assert "points outside" in refusal(zipped(tmp_path / "inside" / "night.zip", {**FILES, name: "x"}))
    assert not list(tmp_path.rglob("outside.txt"))


def test_a_link_in_an_archive_is_not_followed(tmp_path):
    write(tmp_path, {"private.jpg": ..., "folder/labels/link.txt": ROW})
    (write(tmp_path / "folder", FILES) / "images/link.jpg").symlink_to(tmp_path / "private.jpg")
    reading = read(packed(tmp_path, "gztar"))
    assert list(boxes(reading)) == ["images/é.jpg"]
    assert found(reading, Kind.SKIPPED_FILE)[0].startswith("images/link.jpg")


def test_exports_with_the_same_names_are_kept_apart(tmp_path):
    zipped(tmp_path / "monday.zip", FILES)
    zipped(tmp_path / "tuesday.zip", FILES)
    assert list(boxes(read(tmp_path))) == ["monday/images/é.jpg", "tuesday/images/é.jpg"]


def test_an_archive_beside_its_unpacked_copy_is_not_read_twice(tmp_path):
    packed(tmp_path, "zip")
    reading = read(tmp_path)
    assert list(boxes(reading)) == ["folder/images/é.jpg"]
    assert found(reading, Kind.SKIPPED_FILE)[0].startswith("night.zip")


def test_too_many_members_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "ARCHIVE_MEMBERS", 2)
    assert "limit of 2 members" in refusal(packed(tmp_path, "zip"))
    assert "limit of 2 members" in refusal(packed(tmp_path, "tar"))


def test_a_web_page_is_not_an_archive(tmp_path):
    assert "not a zip or tar archive" in refusal(write(tmp_path, {"night.zip": "<html>Sign in</html>"}) / "night.zip")
