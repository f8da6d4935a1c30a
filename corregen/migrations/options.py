"""Before version 4 a results folder had no record of its options, but its files show most of them."""

from pathlib import Path
from typing import Any

import pandas as pd
from pyarrow import parquet

from corregen.curate.folder.output_folder import Origin
from corregen.errors import Argument, InputError
from corregen.io.model_file import MODEL_FILE, read_model
from corregen.io.storage import read_json
from corregen.pipeline.logs import say
from corregen.rows.table import TABLE_FILE
from extractors.sources.tables.base import is_file_of_vectors

_DEFAULTS = {"clusters": "auto", "encoding": "utf-8", "method": "corregen-plus", "threshold": 0.5}


def current_options(folder: Path, origin: Origin) -> dict[str, Any]:
    if origin.options is not None:
        return origin.options
    if not origin.places:
        return {}
    found = _options_of_input(origin) | _options_of_results(folder, origin.places["input"].parent)
    return {
        name: value
        for name, value in found.items()
        if value not in (None, "", [], _DEFAULTS.get(name)) and value is not False
    }


def report_unnamed_comparison(folder: Path, origin: Origin) -> None:
    """Call this before a rerun without `against`. Such a folder names only the sets in which it found a leak."""
    if origin.options is not None:
        return
    if _was_compared(folder):
        say(
            f"{folder} was compared with a set that it does not name. Give ",
            Argument("against"),
            " again to look for leaks.",
        )
    elif (folder / "run.json").exists() and read_json(folder / "run.json").get("issues", {}).get("leak"):
        raise InputError(
            f"{folder} had leaks, and no longer shows from which set",
            advice=("give ", Argument("against"), " again, or set ", Argument("forget"), " to against"),
        )


def _options_of_input(origin: Origin) -> dict[str, Any]:
    keys = origin.keys
    beside_input = origin.places["input"].parent
    found = {name: keys.get(name) for name in ("clusters", "encoding", "max_skipped")}
    found |= {f"{role}_column": name for role, name in keys["columns"].items() if role != "label"}
    found["labels"] = "folder" if keys["labels"] is True else keys["labels"]
    found["image_dir"] = origin.places["root"] if keys["image_dir"] else None
    found["vectors"] = [
        _first_present(Path(name), beside_input / Path(name).name) if is_file_of_vectors(name) else name
        for name in keys["vectors"]
    ]
    views = keys.get("variables") or keys.get("views") or []
    precomputed = {name for path in keys["vectors"] for name in (path, Path(path).name)}
    if not set(views) <= precomputed:
        found["views"] = views
    return found


def _options_of_results(folder: Path, beside_input: Path) -> dict[str, Any]:
    places = [*folder.resolve().parents, beside_input]
    against = [_first_present(Path(name), *(place / name for place in places)) for name in _sets_with_leaks(folder)]
    found: dict[str, Any] = {"against": against}
    if (folder / "run.json").exists():
        summary = read_json(folder / "run.json")
        found["method"] = summary.get("method")
        found["flag_worst"] = summary.get("flag_worst")
        if found["flag_worst"] is None:
            found["threshold"] = summary.get("threshold")
    if (folder / MODEL_FILE).exists():
        model_input = read_model(folder / MODEL_FILE).input
        found["check"] = list(model_input.checked) if model_input else None
    return found


def _first_present(*places: Path) -> Path:
    return next((place for place in places if place.exists()), places[0]).absolute()


def _was_compared(folder: Path) -> bool:
    return (folder / TABLE_FILE).exists() and "leak_code" in parquet.read_schema(folder / TABLE_FILE).names


def _sets_with_leaks(folder: Path) -> list[str]:
    """`found_in` holds the path as it was typed, then a colon and the id of the row there."""
    if not _was_compared(folder):
        return []
    matches = pd.read_parquet(folder / TABLE_FILE, columns=["leak_code", "found_in"]).dropna()
    return sorted({place.partition(": ")[0] for place in matches["found_in"]})
