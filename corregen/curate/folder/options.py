"""The options that a results folder remembers, so that a rerun without them gives the same verdicts."""

import os
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from corregen.curate.folder.output_folder import Origin, origin_of
from corregen.curate.inputs.checked_columns import cells_in
from corregen.curate.inputs.user_input import UserInput
from corregen.errors import Argument, InputError, Message, unknown_name
from corregen.io.model_file import MODEL_FILE, read_model
from corregen.io.storage import read_json
from corregen.pipeline.logs import say
from corregen.rows.table import TABLE_FILE
from extractors.sources.tables.base import is_file_of_vectors

Options = dict[str, Any]
"""By the name of the argument. A place on the disk is a Path, so that it can move with the folder."""

_READING = ("vectors", "id_column", "image_column", "text_column", "image_dir", "encoding")
# They describe one input. Another input's embeddings, for one, would land on the wrong rows.
_OF_ONE_INPUT = (*_READING, "labels", "like")
# An option that is given also takes the place of these, which answer the same question.
_REPLACES = {
    "threshold": "flag_worst",
    "flag_worst": "threshold",
    "views": "vectors",
    "vectors": "views",
    "like": "clusters",
}
_DEFAULTS = {"clusters": "auto", "encoding": "utf-8", "method": "corregen-plus", "threshold": 0.5}


def as_names(given: str | Sequence[str | int] | None) -> list[str] | None:
    """From a list, or from a text with commas."""
    if given is None:
        return None
    names = (str(name).strip() for name in (given.split(",") if isinstance(given, str) else given))
    return [name for name in names if name]


def as_paths(given: str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | None) -> list[Path] | None:
    if given is None:
        return None
    paths = [given] if isinstance(given, str | os.PathLike) else given
    return [Path(path).expanduser() for path in paths]


def _as_typed(value: Any) -> Any:
    """With the paths below the working folder made relative."""
    if isinstance(value, list):
        return list(map(_as_typed, value))
    return value.relative_to(Path.cwd()) if isinstance(value, Path) and value.is_relative_to(Path.cwd()) else value


def to_forget(forget: str | Sequence[str], options: Collection[str]) -> set[str]:
    """The names in `forget`, which may be spelled as flags. `options` are the command's, but those of reading."""
    known = {*options, *_READING}
    names = {name.lstrip("-").replace("-", "_") for part in as_names(forget) or () for name in part.split(",")}
    if unknown := sorted(names - {"all", *known}):
        raise unknown_name("option", unknown[0], ["all", *known], argument="forget")
    return set(known) if "all" in names else names


@contextmanager
def remembering(
    folder: Path, user_input: UserInput, given: Mapping[str, Any], forget: str | Sequence[str]
) -> Iterator[tuple[UserInput, Options]]:
    """Yields the input as it is to be read, and the options of a run into `folder`: those given, then the folder's.

    `given` has the command's options but those of reading, with None for one that was left out.
    """
    given = {name: value.item() if isinstance(value, np.generic) else value for name, value in given.items()}
    given |= _reading_of(user_input)
    recalled = _recalled(folder, user_input, given, forget)
    reading = {name: value for name, value in recalled.items() if name in _READING}
    if "vectors" in reading:
        reading["vectors"] = [str(name.absolute()) if isinstance(name, Path) else name for name in reading["vectors"]]
    try:
        yield replace(user_input, **reading), _without_empty(given) | recalled
    except InputError as error:
        # She would not know why the message names an option that she did not give.
        named = [name for name in recalled if name in error.message.arguments]
        if named:
            cure = Message("to do without it, set ", Argument("forget"), f" to {named[0]}")
            raise InputError(
                error.message, f". {folder} remembers ", Argument(named[0]), advice=cure
            ) from error.__cause__
        raise


def _reading_of(user_input: UserInput) -> Options:
    """With None for what she left out."""
    reading = {name: getattr(user_input, name) for name in _READING}
    # By now an array of embeddings is a file in the cache.
    reading["vectors"] = [Path(name) if Path(name).is_absolute() else name for name in user_input.vectors] or None
    if user_input.is_frame and user_input.image_dir == Path.cwd():
        reading["image_dir"] = None
    return reading


def _recalled(folder: Path, user_input: UserInput, given: Options, forget: str | Sequence[str]) -> Options:
    """The folder's options that still apply. Says which those are, and which no longer do."""
    origin = origin_of(folder)
    named = {name for name, value in given.items() if value is not None}
    ended = named | to_forget(forget, given) | {_REPLACES[name] for name in named & _REPLACES.keys()}
    stored = {name: value for name, value in options_of(folder).items() if name in given}
    kept = {name: value for name, value in stored.items() if name not in ended}
    if kept and origin.places["input"].resolve() != user_input.path.resolve():
        kept = _for_another_input(kept, origin, user_input)

    if kept:
        say(f"{folder} remembers {as_flags(kept)}. To clear one, give --forget with its name, or --forget all.")
    if lost := _lost(stored, kept | {name: given[name] for name in named}):
        say(f"{folder} was made with {as_flags(lost)}, which no longer applies.")
    if origin.options is None and "against" not in ended | kept.keys():
        _report_unnamed_comparison(folder)
    _check_present(folder, kept)
    return kept


def _for_another_input(options: Options, origin: Origin, user_input: UserInput) -> Options:
    kept = {name: value for name, value in options.items() if name not in _OF_ONE_INPUT}
    if origin.keys["vectors"] or "matrix" in (origin.keys["source"], user_input.source):
        kept.pop("views", None)
    if "check" in kept:
        kept["check"] = list(cells_in(user_input.opened(), kept["check"]))
    return _without_empty(kept)


def options_of(folder: Path) -> Options:
    origin = origin_of(folder)
    stored = _from_results(folder, origin) if origin.options is None else origin.options
    return {name: _as_typed(value) for name, value in stored.items()}


def _without_empty(options: Mapping[str, Any]) -> Options:
    """An empty value, such as `against=[]`, asks for the default."""
    return {name: value for name, value in options.items() if value not in (None, "", []) and value is not False}


def as_flags(options: Mapping[str, Any]) -> str:
    def spelled(value: Any) -> str:
        return ",".join(map(str, value)) if isinstance(value, list) else str(value)

    words = []
    for name, value in sorted(options.items()):
        for one in value if name == "against" else [value]:
            words.append(f"--{name.replace('_', '-')}")
            if one is not True:
                words.append(spelled(one))
    return shlex.join(words)


def _lost(before: Options, now: Options) -> Options:
    """What would go unnoticed. That a new value replaces an old one needs no telling, but a shorter list does."""
    lost = {name: value for name, value in before.items() if name not in now and _REPLACES.get(name) not in now}
    lost["against"] = [
        path for path in before.get("against", ()) if path.resolve() not in map(Path.resolve, now.get("against", ()))
    ]
    lost["check"] = [name for name in before.get("check", ()) if name not in now.get("check", ())]
    return _without_empty(lost)


def _check_present(folder: Path, options: Options) -> None:
    for name, value in options.items():
        values = value if isinstance(value, list) else [value]
        if gone := [path for path in values if isinstance(path, Path) and not path.exists()]:
            raise InputError(
                f"{folder} was made with ",
                Argument(name),
                f" {gone[0]}, which is gone",
                advice=("give its new place, or set ", Argument("forget"), f" to {name} to do without it"),
            )


def _from_results(folder: Path, origin: Origin) -> Options:
    """A folder of an earlier release has no record of its options, but its files show most of them."""
    if not origin.places:
        return {}
    keys = origin.keys
    beside_input = origin.places["input"].parent
    found = {name: keys.get(name) for name in ("clusters", "encoding", "max_skipped")}
    found |= {f"{role}_column": name for role, name in keys["columns"].items() if role != "label"}
    found["labels"] = "folder" if keys["labels"] is True else keys["labels"]
    found["image_dir"] = origin.places["root"] if keys["image_dir"] else None
    found["vectors"] = [
        _located(Path(name), beside_input / Path(name).name) if is_file_of_vectors(name) else name
        for name in keys["vectors"]
    ]
    given_views = {name for path in keys["vectors"] for name in (path, Path(path).name)}
    found["views"] = keys.get("variables") or keys.get("views")
    if set(found["views"] or ()) <= given_views:
        found["views"] = None
    found["against"] = [
        _located(Path(name), *(place / name for place in (*folder.resolve().parents, beside_input)))
        for name in _sets_with_matches(folder)
    ]
    if (folder / "run.json").exists():
        summary = read_json(folder / "run.json")
        found |= {name: summary.get(name) for name in ("method", "flag_worst")}
        found["threshold"] = summary.get("threshold") if found["flag_worst"] is None else None
    if (folder / MODEL_FILE).exists() and (reading := read_model(folder / MODEL_FILE).input):
        found["check"] = list(reading.checked)
    return _without_empty({name: value for name, value in found.items() if value != _DEFAULTS.get(name)})


def _located(*places: Path) -> Path:
    return next((place for place in places if place.exists()), places[0]).absolute()


def _was_compared(folder: Path) -> bool:
    return (folder / TABLE_FILE).exists() and "leak_code" in pq.read_schema(folder / TABLE_FILE).names


def _sets_with_matches(folder: Path) -> list[str]:
    """`found_in` holds the path as it was typed, then a colon and the id of the row there."""
    if not _was_compared(folder):
        return []
    matches = pd.read_parquet(folder / TABLE_FILE, columns=["leak_code", "found_in"]).dropna()
    return sorted({place.partition(": ")[0] for place in matches["found_in"]})


def _report_unnamed_comparison(folder: Path) -> None:
    if _was_compared(folder):
        say(f"{folder} was compared with a set that it does not name. Give --against again to look for leaks.")
    elif (folder / "run.json").exists() and read_json(folder / "run.json").get("issues", {}).get("leak"):
        raise InputError(
            f"{folder} had leaks, and no longer shows from which set",
            advice=("give ", Argument("against"), " again, or set ", Argument("forget"), " to against"),
        )
