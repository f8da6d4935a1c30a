"""Convert the input's values for formats that have fewer types, such as JSON and CSV."""

import base64
import datetime
import io
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from extractors.sources.file_kinds import open_bytes


def as_json(value: Any) -> Any:
    """JSON has no bytes, dates or NaN."""
    match value:
        case None | bool() | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else None
        case bytes():
            return base64.b64encode(value).decode()
        case dict():
            return {str(key): as_json(item) for key, item in value.items()}
        case list() | tuple():
            return list(map(as_json, value))
        case np.ndarray() | np.generic():
            return as_json(value.tolist())
        case datetime.date() | datetime.time():
            return value.isoformat()
    return str(value)


def as_csv(value: Any) -> str:
    plain = as_json(value)
    if isinstance(plain, list | dict):
        return json.dumps(plain, ensure_ascii=False)
    return "" if plain is None else str(plain)


def bytes_in(value: Any) -> bytes | None:
    """The file that a cell holds, as img2dataset and Hugging Face store one."""
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    content = value.get("bytes") if isinstance(value, dict) else value
    return content if isinstance(content, bytes) else None


def text_file(path: Path) -> IO[str]:
    # JSON can hold half a surrogate pair, which UTF-8 cannot. Written as its escape, it reads back the same.
    return io.TextIOWrapper(open_bytes(path, "wb"), "utf-8", errors="backslashreplace", newline="")


def write_json(path: Path, document: Any) -> None:
    """In ASCII, since pycocotools reads a file in the machine's encoding."""
    with text_file(path) as file:
        file.write(json.dumps(document))


def json_line(record: Mapping[str, Any]) -> str:
    line = json.dumps(record, ensure_ascii=False)
    # Some readers split lines at these too.
    return line.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085") + "\n"
