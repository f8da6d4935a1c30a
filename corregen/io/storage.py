"""Versioned files that appear whole or not at all.

Each format counts its own versions from 1. Its writer passes `version`, and its reader the `newest` that it knows.
"""

import json
import os
import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from corregen.arrays import Arrays
from corregen.errors import InputError


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden name beside `path`, and rename it into place if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        # A failed write names no file, or only the hidden one.
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def check_version(path: Path, found: int, newest: int = 1) -> None:
    if found > newest:
        raise InputError(f"{path} has format version {found}, and this release reads up to {newest}; upgrade corregen")


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def write_json(path: Path, content: Mapping[str, Any], version: int = 1) -> None:
    write_text(path, json.dumps({"format_version": version, **content}, indent=1, sort_keys=True) + "\n")


def read_json(path: Path, newest: int = 1) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(path.read_text(encoding="utf-8"))
        version = int(content.pop("format_version"))
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged ({error}); delete it and run again") from error
    check_version(path, version, newest)
    return content


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray], about: Mapping[str, Any], version: int = 1) -> None:
    metadata = {"format_version": str(version), "about": json.dumps(about, sort_keys=True)}
    with atomic(path) as partial:
        partial.touch()
        mode = partial.stat().st_mode
        try:
            save_file({name: np.asarray(array, order="C") for name, array in arrays.items()}, partial, metadata)
        except SafetensorError as error:
            if code := re.search(r"os error (\d+)", str(error)):
                raise OSError(int(code[1]), os.strerror(int(code[1]))) from error
            raise
        partial.chmod(mode)  # the library's own file is private


def read_arrays(path: Path, newest: int = 1) -> tuple[Arrays, dict[str, Any]]:
    """The arrays and the description that `write_arrays` stored. The description gains the `format_version`."""
    with _opened(path, newest) as (file, about):
        return {name: file.get_tensor(name) for name in file.keys()}, about  # noqa: SIM118


def read_about(path: Path, newest: int = 1) -> dict[str, Any]:
    """The description alone."""
    with _opened(path, newest) as (_, about):
        return about


@contextmanager
def _opened(path: Path, newest: int) -> Iterator[tuple[Any, dict[str, Any]]]:
    try:
        with safe_open(path, framework="numpy", backend="pread") as file:  # a mapped file would count twice
            metadata = file.metadata()
            version = int(metadata["format_version"])
            check_version(path, version, newest)
            yield file, json.loads(metadata["about"]) | {"format_version": version}
    except SafetensorError as error:
        raise InputError(f"{path} is damaged ({error}); delete it and run again") from error
