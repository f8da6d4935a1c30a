"""What a file is, by its name and by its first bytes."""

import lzma
import re
from pathlib import Path, PurePath
from typing import IO, Literal, cast

from extractors.errors import ExtractionError

DELIMITED_ENDINGS = (".csv", ".tsv", ".txt")
JSON_LINES_ENDINGS = (".jsonl", ".ndjson")
ARROW_ENDINGS = (".arrow", ".feather")
COLUMNAR_ENDINGS = (".parquet", *ARROW_ENDINGS)
TEXT_TABLE_ENDINGS = (*DELIMITED_ENDINGS, *JSON_LINES_ENDINGS, ".json", ".token")
TABLE_ENDINGS = (*TEXT_TABLE_ENDINGS, *COLUMNAR_ENDINGS, ".xlsx")
TAR_ENDINGS = (".tar", ".tgz", ".txz", ".tbz2", ".tar.gz", ".tar.xz", ".tar.bz2", ".tar.zst", ".tar.lz4")
HEAD_BYTES = 8192
"""How much of a file's start tells its format."""
SAVED_INPUTS = "dataframe/input"
"""The folder of the cache in which an input that was given in memory is saved."""

UPLOADS = "corregen-upload-"
"""How the name starts of a temporary folder that holds a file which a page has sent."""

_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".xz": "xz"}
_SAVED_INPUT_NAMES = {"dataframe.parquet": "the DataFrame", "dataset.parquet": "the Dataset"}
# The formats that `filetype` does not know, by how they start.
_STARTS = {
    "a Git LFS pointer, whose content `git lfs pull` fetches": rb"version https://git-lfs",
    "an SVG drawing": rb"(?is)\s*(?:<\?xml.*?)?(?:<!doctype svg|<svg)",
    "a web page (HTML)": rb"(?is)(?:\xef\xbb\xbf)?\s*(?:<!doctype html|<html)",
    "a Parquet file": rb"PAR1",
    "an Arrow file": rb"ARROW1",
    "a NumPy array": rb"\x93NUMPY",
    "an HDF5 file": rb"\x89HDF",
    "a Python pickle": rb"\x80[\x02-\x05]",
}


def compression_of(path: PurePath) -> str:
    """The ending that marks a table of text as compressed, such as .gz, or else nothing."""
    ending = path.suffix.lower()
    is_compressed = ending in _CODECS and path.with_suffix("").suffix.lower() in TEXT_TABLE_ENDINGS
    return ending if is_compressed else ""


def ending_of(path: PurePath) -> str:
    """The ending that tells the format, in lower case: .csv for both a.CSV and a.csv.gz."""
    return (path.with_suffix("") if compression_of(path) else path).suffix.lower()


def stem_of(path: PurePath) -> str:
    return (path.with_suffix("") if compression_of(path) else path).stem


def open_bytes(path: Path, mode: Literal["rb", "wb"] = "rb") -> IO[bytes]:
    """The file's content, which is compressed on the disk if its name says so."""
    codec = _CODECS.get(compression_of(path))
    if codec is None:
        return path.open(mode)
    if codec == "xz":
        return cast(IO[bytes], lzma.open(path, mode))
    import pyarrow  # slow to import

    stream = pyarrow.CompressedInputStream if mode == "rb" else pyarrow.CompressedOutputStream
    return stream(path.open(mode), codec)


def shown(path: Path) -> str:
    """What a message calls the file. Our copy of a DataFrame or of an upload goes by what the user gave."""
    if path.parent.name.startswith(UPLOADS):
        return "your file"
    is_our_copy = path.match(f"{SAVED_INPUTS}/*/*")
    return _SAVED_INPUT_NAMES.get(path.name, str(path)) if is_our_copy else str(path)


def head_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEAD_BYTES)


def described(head: bytes) -> str | None:
    """What a file that starts so is, such as "a sound file (WAV)". None for plain text and for unknown formats."""
    import filetype

    if not head:
        return "empty"
    for description, start in _STARTS.items():
        if re.match(start, head):
            return description
    # Some signatures are two letters, with which a text may start too.
    kind = None if _is_plain_text(head) and not head.startswith(b"%PDF") else filetype.guess(head)
    if kind is None:
        return None
    name = kind.extension.upper()
    if kind.extension in ("xlsx", "xls", "ods"):
        return f"a spreadsheet ({name})"
    if kind.extension in ("zip", "gz", "bz2", "xz", "zst", "7z", "rar", "tar", "lz4"):
        return f"an archive ({name})"
    general = {"audio": "a sound file", "video": "a video", "image": "an image"}
    return f"{general.get(kind.mime.partition('/')[0], 'a file of another format')} ({name})"


def not_what_it_is_named(path: Path, expected: str, detail: object) -> ExtractionError:
    """The error for a file that the reader of its ending has refused. `expected` is such as "a Parquet file"."""
    found = described(head_of(path))
    if found in (None, expected) or (found.startswith("an archive") and compression_of(path)):
        return ExtractionError(f"{path} cannot be read as {expected} ({detail})", advice="get or save it again")
    return ExtractionError(f"{path} is {found}, not {expected}", advice="get it again, or give it its true ending")


def _is_plain_text(head: bytes) -> bool:
    return not re.search(rb"[\x00-\x08\x0e-\x1a]", head) or head.startswith((b"\xff\xfe", b"\xfe\xff"))
