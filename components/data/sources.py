"""What `data.source` names: how to tell that it has changed, and how to get its files. Quick to import."""

import hashlib
import os
import posixpath
import re
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from urllib.parse import unquote, urlsplit

from components.data import limits
from components.data.config import DataConfig
from components.data.paths import ARCHIVE_SUFFIX, is_image, suffix, walk
from components.errors import UserError
from components.files import file_sha256

DEMO = "demo"
DEMO_ORIGIN = "generated demo scenes"
NAMED = (DEMO, "exdark", "darkface")
DOWNLOADS = Path(".lowlight/downloads")  # within a workspace


@dataclass(frozen=True)
class Located:
    name: str  # the dataset's
    origin: str  # the source, without any secret
    paths: dict[str, str]  # name within the source -> file on this machine


def _kind(source: str) -> str:
    if source.lower() in NAMED:
        return source.lower()
    if not (scheme := re.match(r"([A-Za-z][A-Za-z0-9+]+)://", source)):
        return "local"
    if scheme[1].lower() not in ("https", "http", "s3"):
        raise UserError(f"{scheme[0]} addresses are not read. Use https:// or s3://, or name a folder or an archive.")
    try:
        urlsplit(source)
    except ValueError as error:
        raise UserError(f"the source is not a valid address: {error}.") from error
    return "s3" if scheme[1].lower() == "s3" else "http"


def _single(file_name: str, origin: str, path: Path) -> Located:
    """One file is an archive, whatever it is called. Its first bytes say of which kind."""
    name = ARCHIVE_SUFFIX.sub("", file_name) or "dataset"
    return Located(name, origin, {file_name if ARCHIVE_SUFFIX.search(file_name) else f"{name}.zip": str(path)})


def _local(source: str, root: Path) -> Located:
    path = root / os.path.expanduser(source)  # noqa: PTH111 (pathlib raises on an unknown user)
    if not path.exists():
        close = get_close_matches(source.lower(), NAMED, n=1)
        hint = f"Did you mean {close[0]}?" if close else f"Give a folder, an archive, an address or {', '.join(NAMED)}."
        raise UserError(f"the source {source} does not exist (looked for {path}). {hint}")
    if path.is_file() and suffix(path.name) in (".yaml", ".yml"):
        path = path.parent
    if path.is_dir():
        return Located(path.resolve().name, source, dict(walk(path)))
    if is_image(path.name) or suffix(path.name) in (".json", ".xml", ".txt"):
        raise UserError(f"{source} is one file of a dataset. Name the folder that holds the images and the labels.")
    return _single(path.name, source, path)


def _local_fingerprint(located: Located) -> str:
    """Label files by their content. Images and archives by their size and times, which any write changes."""
    digest = hashlib.sha256(located.name.encode(errors="replace"))
    for name, path in located.paths.items():
        file = Path(path)
        status = file.stat() if file.exists() else file.lstat()
        if is_image(name) or ARCHIVE_SUFFIX.search(name) or status.st_size > limits.LABEL_BYTES or not file.is_file():
            mark = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
        else:
            mark = file_sha256(file)
        digest.update(f"{name}\0{mark}\0".encode())
    return digest.hexdigest()


def source_fingerprint(config: DataConfig, root: Path) -> str:
    """Changes whenever the source does, as far as can be told without decoding or downloading it."""
    kind = _kind(config.source)
    if kind == "local":
        return _local_fingerprint(_local(config.source, root))
    if kind in NAMED:
        return kind
    if kind == "http" and "@" in urlsplit(config.source).netloc:
        raise UserError("data.source holds a login, which DVC would copy into dvc.lock. Put the login in ~/.netrc.")
    if config.sha256:
        return config.sha256.lower()
    if kind == "s3":
        from components.data.remote import s3

        return s3.current_version(config.source)
    from components.data.remote import http

    return http.current_version(config.source, root / DOWNLOADS)


def locate(source: str, root: Path, scratch: Path) -> Located:
    """Relative paths start at `root`, and downloads are kept under it. The demo is generated in `scratch`."""
    kind = _kind(source)
    if kind == "local":
        return _local(source, root)
    if kind == DEMO:
        from components.data.demo import generate_demo

        generate_demo(scratch, seed=0)  # one dataset, so that runs with different seeds can be compared
        return Located(DEMO, DEMO_ORIGIN, dict(walk(scratch)))
    if kind in NAMED:
        from components.data.remote import published

        return Located(kind, kind, {name: str(path) for name, path in published.fetch(kind, root / DOWNLOADS).items()})
    last_part = posixpath.basename(unquote(urlsplit(source).path).rstrip("/"))
    if kind == "s3":
        from components.data.remote import s3

        paths = {name: str(path) for name, path in s3.fetch(source, root / DOWNLOADS).items()}
        return Located(ARCHIVE_SUFFIX.sub("", last_part) or urlsplit(source).netloc, source, paths)
    from components.data.remote import http

    return _single(last_part, http.public(source), http.fetch(source, root / DOWNLOADS))
