import hashlib
import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from components.data.config import DataConfig
from components.data.remote import http, published
from components.data.sources import source_fingerprint
from components.errors import UserError
from tests.dataset_files import boxes, picture, read, refusal, write

FILES = {"classes.txt": "car", "a.png": picture(300, 300, kind="PNG"), "a.txt": "0 0.5 0.5 0.2 0.4\n"}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        if server.status != 200:
            return self.send_error(server.status)
        etag = f'"{hashlib.sha256(server.content).hexdigest()}"'
        ranged = server.ranges and self.headers.get("If-Range") == etag
        start = int(self.headers["Range"][6:-1]) if ranged else 0
        server.starts.append(start)
        self.send_response(206 if ranged else 200)
        self.send_header("ETag", etag)
        self.send_header("Content-Length", str(len(server.content) - start))
        if ranged:
            self.send_header("Content-Range", f"bytes {start}-{len(server.content) - 1}/{len(server.content)}")
        self.end_headers()
        return self.wfile.write(server.content[start:][: server.cut_after])

    def log_message(self, *_):
        pass


def archive_of(folder, files):
    return (folder / shutil.make_archive(folder / "packed", "zip", write(folder / "files", files))).read_bytes()


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr(http, "RETRY_SECONDS", ())


@pytest.fixture
def server(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.content, server.status, server.ranges = archive_of(tmp_path, FILES), 200, True
        server.cut_after, server.starts, server.handle_error = None, [], lambda *_: None
        server.url = f"http://127.0.0.1:{server.server_port}/sets/night.zip?key=secret"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_download_is_recorded_without_its_secret_and_reused(server):
    reading = read(server.url)
    assert (reading.dataset.name, reading.origin) == ("night", server.url.partition("?")[0])
    assert reading.checksums == {"night.zip": hashlib.sha256(server.content).hexdigest()}
    server.cut_after = 0
    assert boxes(read(server.url)) == boxes(reading)


@pytest.mark.parametrize("ranges", [True, False])
def test_an_interrupted_download_continues(server, ranges):
    server.cut_after, server.ranges = 150_000, ranges
    message = refusal(server.url)
    assert "Run the command again" in message and "secret" not in message
    server.cut_after = None
    assert list(boxes(read(server.url))) == ["a.png"]
    assert server.starts[-1] >= 100_000 if ranges else server.starts[-1] == 0


def test_a_login_is_refused_only_where_dvc_would_record_it(server, tmp_path):
    url = server.url.replace("://", "://me:hush@")
    assert "hush" not in read(url).origin
    with pytest.raises(UserError, match=r"dvc\.lock\. Put the login in ~/\.netrc"):
        source_fingerprint(DataConfig(url), tmp_path)


def test_a_transfer_that_breaks_off_is_retried(server, monkeypatch):
    monkeypatch.setattr(http, "RETRY_SECONDS", (0, 0, 0, 0))
    server.cut_after = 100_000
    assert list(boxes(read(server.url))) == ["a.png"]


def test_a_changed_file_is_never_joined_to_an_old_part(server, tmp_path):
    server.cut_after = 150_000
    refusal(server.url)
    before = source_fingerprint(DataConfig(server.url), tmp_path)
    server.content, server.cut_after = archive_of(tmp_path, {**FILES, "classes.txt": "bus"}), None
    assert source_fingerprint(DataConfig(server.url), tmp_path) != before
    assert read(server.url).dataset.classes == ("bus",)
    assert not list(tmp_path.rglob("*.part"))


def test_the_copy_serves_while_the_server_does_not(server, tmp_path):
    server.status = 404
    assert "the server answered 404" in refusal(server.url)
    server.status = 200
    expected = boxes(read(server.url)), source_fingerprint(DataConfig(server.url), tmp_path)
    server.status = 503
    assert (boxes(read(server.url)), source_fingerprint(DataConfig(server.url), tmp_path)) == expected


def test_checksums_are_checked(server, tmp_path):
    assert "data.sha256 asks for" in refusal(server.url, sha256="0" * 64)
    read(server.url, sha256=hashlib.sha256(server.content).hexdigest().upper())
    next(tmp_path.rglob("*.sha256")).with_suffix("").write_bytes(server.content + b"x")
    assert "no longer matches the checksum" in refusal(server.url)


def test_a_refusal_by_drive_says_what_to_fetch_and_where_to_put_it(server, tmp_path, monkeypatch):
    import gdown

    def refuse(*_, **__):
        raise gdown.exceptions.FileURLRetrievalError("Too many users have downloaded this file")

    monkeypatch.setattr(gdown, "download", refuse)
    monkeypatch.setattr(http, "is_drive", lambda url: True)
    monkeypatch.setitem(published.PUBLISHED, "darkface", published.Publication({"DarkFace.zip": server.url}, ""))
    message, target = refusal("darkface"), tmp_path / ".lowlight/downloads/darkface/DarkFace.zip"
    assert "Google Drive refused" in message and server.url in message and str(target) in message

    target.write_bytes(archive_of(tmp_path / "own", {"image/1.png": ..., "label/1.txt": "1\n1 1 9 9\n"}))
    assert boxes(read("DarkFace")) == {"image/1.png": [("face", 1, 1, 9, 9)]}


def test_the_drive_library_is_called_as_it_expects(server, tmp_path):
    http.download_from_drive(server.url, tmp_path / "copy.zip")
    assert (tmp_path / "copy.zip").read_bytes() == server.content


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.txt", "0 0.5 0.5 0.2 0.5\n"), ("classes.txt", "bus"), ("a.png", FILES["a.png"][:-1] + b"x"), ("b.jpg", ...)],
    ids=["a digit", "a class", "an image", "a new file"],
)
def test_the_fingerprint_sees_a_change_that_keeps_size_and_date(tmp_path, name, content):
    folder = write(tmp_path / "night", FILES)
    for path in folder.iterdir():
        os.utime(path, (1, 1))
    before = source_fingerprint(DataConfig("night"), tmp_path)
    read(folder)
    assert source_fingerprint(DataConfig("night"), tmp_path) == before
    os.utime(write(folder, {name: content}) / name, (1, 1))
    assert source_fingerprint(DataConfig("night"), tmp_path) != before


def test_only_generated_scenes_are_called_demo(tmp_path):
    write(tmp_path / "demo", FILES)
    assert read("./demo").dataset.name == "demo-own"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("exdrak", "Did you mean exdark?"),
        ("no/such/folder", "does not exist"),
        ("gs://bucket/night", "gs:// addresses are not read"),
        ("a.txt", "Name the folder"),
    ],
)
def test_a_wrong_source_is_named(tmp_path, source, cause):
    write(tmp_path, FILES)
    assert cause in refusal(source)
