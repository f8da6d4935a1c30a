"""Versioned files that appear whole or not at all, and show any later damage by a checksum.

A reader refuses a newer version. `corregen.migrations` brings an older one up to date.
"""

import json
import os
import re
import shutil
import uuid
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from corregen.arrays import Arrays
from corregen.errors import InputError

FORMAT_VERSION = 4
# A JSON file's checksum is its first key, and covers the text after it. A reformatted file has none there.
_JSON_CHECKSUM = re.compile(r'\{"checksum": "([0-9a-f]{8})",')


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden name beside `path`, and rename it into place if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield partial
        flush(partial)
        partial.replace(path)
    except OSError as error:
        # A failed write names no file, or only the hidden one.
        named = error.filename if error.filename and partial.name not in str(error) else str(path)
        raise OSError(error.errno, error.strerror or str(error), named) from error
    finally:
        partial.unlink(missing_ok=True)


def flush(path: Path) -> None:
    """Call this before a rename. A crash could otherwise leave the name on a file that is full of zeros."""
    with path.open("rb") as file:
        os.fsync(file.fileno())


def check_version(path: Path, found: int) -> None:
    if found > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {found}, and this release reads up to {FORMAT_VERSION}; upgrade corregen"
        )


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def write_json(path: Path, content: Mapping[str, Any], indent: int | None = 1) -> None:
    """A long file is written many times as fast without an `indent`."""
    versioned = {**content, "format_version": FORMAT_VERSION}
    rest = json.dumps(versioned, indent=indent, sort_keys=True).removeprefix("{") + "\n"
    write_text(path, f'{{"checksum": "{_checksum(rest)}",{rest}')


def read_json(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8")
        content: dict[str, Any] = json.loads(text)
        version = int(content.pop("format_version"))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise damaged(path, error) from error
    check_version(path, version)
    stored = _JSON_CHECKSUM.match(text)
    if stored and stored[1] != _checksum(text[stored.end() :]):
        raise damaged(path, "its checksum is wrong")
    content.pop("checksum", None)
    return content


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray], about: Mapping[str, Any]) -> None:
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    metadata = {"format_version": str(FORMAT_VERSION), "about": json.dumps(about, sort_keys=True)}
    metadata["checksum"] = _arrays_checksum(metadata, arrays)
    with atomic(path) as partial:
        partial.touch()
        mode = partial.stat().st_mode
        try:
            save_file(arrays, partial, metadata)
        except SafetensorError as error:
            if code := re.search(r"os error (\d+)", str(error)):
                raise OSError(int(code[1]), os.strerror(int(code[1]))) from error
            raise
        partial.chmod(mode)  # the library's own file is private


def read_arrays(path: Path) -> tuple[Arrays, dict[str, Any]]:
    """The arrays and the description that `write_arrays` stored. The description gains the `format_version`."""
    with _opened(path) as (file, about):
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        metadata = file.metadata()
    if "checksum" in metadata and metadata["checksum"] != _arrays_checksum(metadata, arrays):
        raise damaged(path, "its checksum is wrong")
    return arrays, about


def read_about(path: Path) -> dict[str, Any]:
    """The description alone, which is not checked against the checksum."""
    with _opened(path) as (_, about):
        return about


def damaged(path: Path, cause: object) -> InputError:
    return InputError(f"{path} is damaged ({cause}); restore it from a copy, or delete it and make it again")


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, dict[str, Any]]]:
    try:
        with safe_open(path, framework="numpy", backend="pread") as file:  # a mapped file would count twice
            metadata = file.metadata() or {}
            if "format_version" not in metadata:
                raise InputError(f"{path} is damaged, or is not a file that corregen wrote")
            version = int(metadata["format_version"])
            check_version(path, version)
            yield file, json.loads(metadata["about"]) | {"format_version": version}
    except InputError:
        raise
    except (SafetensorError, ValueError, KeyError) as error:
        raise damaged(path, error) from error


def _arrays_checksum(metadata: Mapping[str, str], arrays: Mapping[str, np.ndarray]) -> str:
    return _checksum(metadata["format_version"] + metadata["about"], arrays)


def _checksum(text: str, arrays: Mapping[str, np.ndarray] | None = None) -> str:
    """CRC-32 is quick enough for gigabytes of vectors, and guards against accidents, not forgery."""
    total = zlib.crc32(text.encode())
    for name, array in sorted((arrays or {}).items()):
        total = zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), total)
        total = zlib.crc32(array.reshape(-1).view(np.uint8).data, total)
    return f"{total:08x}"


def link(original: Path, path: Path) -> None:
    """A second name for a file that never changes, which takes no more space."""
    with atomic(path) as partial:
        try:
            partial.hardlink_to(original)
        except OSError:  # a file system without hard links
            shutil.copyfile(original, partial)
