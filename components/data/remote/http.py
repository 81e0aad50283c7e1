"""Downloads over HTTP(S), and from Google Drive."""

import logging
import time
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from pathlib import Path
from urllib.parse import urlsplit

import requests

from components.data import limits
from components.data.remote.transfer import (
    CHUNK_BYTES,
    byte_progress,
    forget_checksum,
    keep_only,
    locked,
    partial_path,
    resume,
    short_hash,
    verify,
)
from components.errors import UserError

_TIMEOUT = (10, 60)
RETRY_SECONDS = (1, 2, 4, 8)
_log = logging.getLogger(__name__)


class DownloadFailed(UserError):
    pass


@dataclass(frozen=True)
class Version:
    """What a server says of a file without sending it."""

    validator: str | None  # its ETag, or its date
    size: int | None

    def __str__(self) -> str:
        return f"{self.validator} {self.size}"


def public(url: str) -> str:
    """The address without a password or a signed query."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def is_drive(url: str) -> bool:
    return urlsplit(url).hostname in ("drive.google.com", "drive.usercontent.google.com")


def _failure(url: str, error: Exception) -> DownloadFailed:
    # The library's own messages repeat the address with its query.
    if isinstance(error, requests.HTTPError) and error.response is not None:
        cause = f"the server answered {error.response.status_code} {error.response.reason}"
    elif isinstance(error, requests.exceptions.SSLError):
        cause = "its certificate is not trusted. For a private authority, set REQUESTS_CA_BUNDLE"
    elif isinstance(error, ValueError):
        cause = "the address is not valid"
    else:
        cause = f"the connection failed ({type(error).__name__}). Run the command again to continue"
    return DownloadFailed(f"{public(url)} cannot be downloaded: {cause}.")


def _get(url: str, headers: dict[str, str]) -> requests.Response:
    response = requests.get(url, headers={"Accept-Encoding": "identity", **headers}, stream=True, timeout=_TIMEOUT)
    response.raise_for_status()
    return response


def probe(url: str) -> Version:
    try:
        # A signed address is good for GET alone, so the body is requested and left unread.
        with _get(url, {}) as response:
            headers = response.headers
    except requests.RequestException as error:
        raise _failure(url, error) from None
    etag, length = headers.get("ETag", ""), headers.get("Content-Length", "")
    size = int(length) if length.isdecimal() and "Content-Encoding" not in headers else None
    if size and size > limits.UNPACKED_BYTES:
        raise UserError(f"{public(url)} is over the limit of {limits.spelled(limits.UNPACKED_BYTES)}.")
    return Version(etag if etag and not etag.startswith("W/") else headers.get("Last-Modified"), size)


def _open_at(url: str, version: Version, stack: ExitStack, offset: int) -> tuple[int, Iterable[bytes]]:
    headers = {"Range": f"bytes={offset}-", "If-Range": version.validator} if offset and version.validator else {}
    response = stack.enter_context(_get(url, headers))
    resumed = response.status_code == HTTPStatus.PARTIAL_CONTENT
    if resumed and not response.headers.get("Content-Range", "").startswith(f"bytes {offset}-"):
        raise DownloadFailed(f"{public(url)} cannot be downloaded: the server sent another part than was asked for.")
    return offset if resumed else 0, response.iter_content(CHUNK_BYTES)


def download(url: str, path: Path, version: Version) -> None:
    if not version.validator:
        partial_path(path).unlink(missing_ok=True)  # nothing shows that it is a part of the same file
    for pause in (*RETRY_SECONDS, None):
        try:
            with ExitStack() as stack, byte_progress(public(url), version.size) as progress:
                resume(path, version.size, partial(_open_at, url, version, stack), progress.update)
            return
        except (requests.RequestException, EOFError) as error:
            answer = getattr(error, "response", None)
            if pause is None or (answer is not None and answer.status_code < HTTPStatus.INTERNAL_SERVER_ERROR):
                raise _failure(url, error) from None
            _log.info("The transfer broke off. Continuing in %d s.", pause)
            time.sleep(pause)


def download_from_drive(url: str, path: Path) -> None:
    import gdown

    try:
        gdown.download(url, str(path), resume=True, use_cookies=False, timeout=_TIMEOUT, retries=2)
    except (gdown.exceptions.DownloadError, requests.RequestException) as error:
        raise DownloadFailed(
            "Google Drive refused the file or is out of reach. Fetch it in a browser, and set data.source to it."
        ) from error


def _folder(url: str, downloads: Path) -> Path:
    return downloads / short_hash(url)


def _held_copy(url: str, downloads: Path) -> Path | None:
    return next((path for path in _folder(url, downloads).glob("*") if not path.suffix), None)


def current_version(url: str, downloads: Path) -> str:
    """The name of the copy that `fetch` would give."""
    if is_drive(url):
        return "drive"
    try:
        return short_hash(str(probe(url)))
    except DownloadFailed:
        if held := _held_copy(url, downloads):
            return held.name
        raise


def fetch(url: str, downloads: Path) -> Path:
    """A local copy, which is reused while the server reports no change or is out of reach."""
    folder = _folder(url, downloads)
    with locked(folder):
        try:
            version = None if is_drive(url) else probe(url)
        except DownloadFailed:
            if not (path := _held_copy(url, downloads)):
                raise
            _log.warning("%s cannot be downloaded now, so the copy from an earlier download is used.", public(url))
        else:
            path = folder / (short_hash(str(version)) if version else "drive")
            if not path.exists() or (version and not version.validator):
                forget_checksum(path)
                if version:
                    download(url, path, version)
                else:
                    download_from_drive(url, path)
        verify(path)
        keep_only(folder, [path])
    return path
