"""A spreadsheet runs a cell that starts with = + - or @. Our CSV files put an apostrophe before it, reversibly."""

import json
import re
from pathlib import Path

RECORD = ".corregen.json"
"""The file that lists the files that we wrote into its folder."""

# Apostrophes that are there already count too, or they could not be told from ours.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_NEGATIVE_NUMBER = re.compile(r"-(\d+\.?\d*|\.\d+)", re.ASCII)


def escaped(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) and not _NEGATIVE_NUMBER.fullmatch(cell) else cell


def restored(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def is_escaped(path: Path) -> bool:
    """Whether we wrote the file, and so escaped its cells. In anyone else's, an apostrophe is part of the text."""
    try:
        return path.name in json.loads(path.with_name(RECORD).read_bytes())["files"]
    except (OSError, ValueError, KeyError, TypeError):
        return False
