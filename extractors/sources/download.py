"""Fetch and unpack a data set."""

import os
import re
import shutil
import tarfile
import time
import zipfile
import zlib
from collections.abc import Callable, Iterable
from functools import partial
from itertools import accumulate
from lzma import LZMAError
from pathlib import Path

import pooch
import requests

from extractors.errors import ExtractionError

MAX_UNPACKED_BYTES = 100 * 2**30
_SECONDS_BETWEEN_TRIES = (1, 4, 10)
_TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
_CONNECTION_ERRORS = (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError)


def download(urls: list[str], checksum: str | None, folder: Path, wanted: str | None = None) -> None:
    """Put the file from the first address that works into `folder`: unpacked, or else under the `wanted` name."""
    pooch.get_logger().setLevel("WARNING")
    failures = []
    for url in urls:
        fetch = partial(pooch.retrieve, url, checksum, fname=".download", path=folder, progressbar=True)
        try:
            path = Path(_with_retries(fetch))
        except OSError as error:
            is_disk_error = error.errno and not isinstance(error, requests.RequestException) and url.startswith("http")
            if is_disk_error:
                raise  # another address would not help
            failures.append(f"{url} failed ({_cause(error)})")
        except ValueError:
            failures.append(f"{url} gave a file with the wrong checksum")
        else:
            name = url.split("?")[0].rstrip("/").rsplit("/", 1)[-1]
            kind = _kind_of(path)
            if kind == "page":
                failures.append(f"{url} gave a web page, not the file; it may want a login or a click")
                path.unlink()
                continue
            if kind is None:
                path.rename(folder / (wanted or name))
            else:
                _unpack(path, name)
                for inner in sorted(folder.rglob("[!.]*.tar.gz")):  # Caltech-101 is an archive in an archive
                    _unpack(inner, inner.name)
            return
    raise ExtractionError("; ".join(failures))


def download_from_kaggle(handle: str, folder: Path, unfinished: Path) -> None:
    """kagglehub resumes only in its own cache, so `unfinished` serves as that until the download is whole."""
    import kagglehub  # slow to import

    users_cache = os.environ.get("KAGGLEHUB_CACHE")
    os.environ["KAGGLEHUB_CACHE"] = str(unfinished.absolute())
    try:
        found = Path(_with_retries(partial(kagglehub.dataset_download, handle)))
    except Exception as error:  # its clients share no base class
        reason = " ".join(str(error).split())[:400] or type(error).__name__
        raise ExtractionError(
            f"the Kaggle data set {handle} failed ({reason})", advice="running again resumes it"
        ) from error
    finally:
        del os.environ["KAGGLEHUB_CACHE"]
        if users_cache:
            os.environ["KAGGLEHUB_CACHE"] = users_cache
    if found.is_relative_to(unfinished.absolute()):
        found.rename(folder)
    else:  # Kaggle's and Colab's notebooks mount it
        folder.symlink_to(found)
    shutil.rmtree(unfinished, ignore_errors=True)


def _with_retries(fetch: Callable[[], str]) -> str:
    for seconds in _SECONDS_BETWEEN_TRIES:
        try:
            return fetch()
        except requests.RequestException as error:
            status = getattr(error.response, "status_code", None)
            if not isinstance(error, _CONNECTION_ERRORS) and status not in _TRANSIENT_STATUSES:
                raise
        time.sleep(seconds)
    return fetch()


def _cause(error: OSError) -> str:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        status = error.response.status_code
        meaning = "the server is unavailable, so try later" if status in _TRANSIENT_STATUSES else "check the address"
        return f"HTTP {status} {error.response.reason}: {meaning}"
    if isinstance(error, _CONNECTION_ERRORS):
        return f"no connection, or it was cut, in {len(_SECONDS_BETWEEN_TRIES) + 1} tries"
    return error.strerror or type(error).__name__


def _kind_of(path: Path) -> str | None:
    """'zip', 'tar', 'page' or None, by the file's first bytes. An .npz file is a zip file too, but is left whole."""
    with path.open("rb") as file:
        start = file.read(512)
    if start.startswith(b"PK\x03\x04"):
        return None if zipfile.is_zipfile(path) and _is_npz(path) else "zip"
    if start[257:262] == b"ustar" or start.startswith((b"\x1f\x8b", b"BZh", b"\xfd7zXZ")):
        return "tar"
    return "page" if re.match(rb"\s*<(!doctype html|html)", start, re.IGNORECASE) else None


def _is_npz(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return all(name.endswith(".npy") for name in archive.namelist())


def _unpack(path: Path, name: str) -> None:
    """Replace an archive with its content. Neither reader writes outside the archive's folder."""
    try:
        if _kind_of(path) == "zip":
            with zipfile.ZipFile(path) as archive:
                _check_size(path.with_name(name), (member.file_size for member in archive.infolist()))
                archive.extractall(path.parent)
        else:
            with tarfile.open(path) as bundle:
                _check_size(path.with_name(name), (member.size for member in bundle))
                bundle.extractall(path.parent, filter="data")
    except (zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error, LZMAError, RuntimeError) as error:
        raise ExtractionError(f"{name} cannot be unpacked ({' '.join(str(error).split())})") from error
    path.unlink()


def _check_size(path: Path, sizes: Iterable[int]) -> None:
    """Raise at the first member that does not fit, since reaching a tar's next member decompresses the one before."""
    room = min(MAX_UNPACKED_BYTES, shutil.disk_usage(path.parent).free)
    for size in accumulate(sizes):
        if size > room:
            raise ExtractionError(f"{path.name} unpacks to {size:,} bytes or more, and there is room for {room:,}")
