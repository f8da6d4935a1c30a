"""Read a text file, compressed or not, and say on which line its encoding fails."""

import io
import lzma
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from extractors.errors import Argument, EncodingError, ExtractionError
from extractors.sources.file_kinds import HEAD_BYTES, compression_of, described, not_what_it_is_named, open_bytes, shown


def read_text(path: Path, encoding: str) -> str:
    check_is_text(path)
    with opened_text(path, encoding, newline=None) as file:
        return file.read()


def read_lines(path: Path, encoding: str, newline: str | None = "") -> Iterator[str]:
    """Yield the lines one at a time, so that no table is too large."""
    with opened_text(path, encoding, newline) as file:
        yield from file


def first_bytes(path: Path) -> bytes:
    with _opened_bytes(path) as file:
        return file.read(HEAD_BYTES)


def check_is_text(path: Path) -> None:
    """Refuse a file of another format, for which the advice would otherwise be to name its encoding."""
    found = described(first_bytes(path))
    if found not in (None, "empty"):
        raise ExtractionError(
            f"{shown(path)} is {found}, not a table of text", advice="get it again, or give it its true ending"
        )


def wrong_encoding(path: Path, line: int, encoding: str) -> EncodingError:
    others = [name for name in ("cp1252", "utf-16", "utf-16-le") if name != encoding]
    if not encoding.startswith("utf-8"):
        others.insert(0, "utf-8")
    return EncodingError(
        f"{shown(path)}, line {line}: not in the encoding {encoding.removesuffix('-sig')}",
        advice=("set ", Argument("encoding"), f" to the one that it was saved in, such as {' or '.join(others)}"),
    )


@contextmanager
def opened_text(path: Path, encoding: str, newline: str | None) -> Iterator[IO[str]]:
    try:
        with _opened_bytes(path) as file:
            yield io.TextIOWrapper(file, encoding, newline=newline)
    except UnicodeError as error:
        raise wrong_encoding(path, _first_bad_line(path, encoding), encoding) from error


@contextmanager
def _opened_bytes(path: Path) -> Iterator[IO[bytes]]:
    try:
        with open_bytes(path) as file:
            yield file
    except (OSError, EOFError, lzma.LZMAError) as error:
        if getattr(error, "errno", None):  # the disk's fault, not the content's
            raise
        raise not_what_it_is_named(path, f"a {compression_of(path)} file", error) from error


def _first_bad_line(path: Path, encoding: str) -> int:
    with _opened_bytes(path) as file:
        content = file.read()
    try:
        content.decode(encoding)
    except UnicodeDecodeError as error:
        return error.object[: error.start].count(b"\n") + 1
    except UnicodeError:  # UTF-16 without a byte-order mark
        pass
    return 1
