"""The options that a results folder remembers, so that a rerun without them gives the same verdicts."""

import os
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from corregen.curate.folder.output_folder import Origin, origin_of
from corregen.curate.inputs.user_input import UserInput
from corregen.errors import Argument, InputError, Message, unknown_name
from corregen.migrations.options import current_options, report_unnamed_comparison
from corregen.pipeline.core.checked_columns import cells_in
from corregen.pipeline.logs import say
from extractors.errors import Part, joined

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
    unknown = sorted(names - {"all", *known})
    if unknown:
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
        # The user would not know why the message names an option that was not given.
        named = [name for name in recalled if name in error.message.arguments]
        if named:
            cure = Message("to do without it, set ", Argument("forget"), f" to {named[0]}")
            raise InputError(
                error.message, f". {folder} remembers ", Argument(named[0]), advice=cure
            ) from error.__cause__
        raise


def _reading_of(user_input: UserInput) -> Options:
    """With None for what was left out."""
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
        forget_it = Message(
            "To clear one, give ", Argument("forget"), " with its name, or ", Argument("forget"), " all."
        )
        say(f"{folder} remembers ", as_arguments(kept), ". ", forget_it)
    lost = _lost(stored, kept | {name: given[name] for name in named})
    if lost:
        say(f"{folder} was made with ", as_arguments(lost), ", which no longer applies.")
    if "against" not in ended | kept.keys():
        report_unnamed_comparison(folder, origin)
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
    stored = current_options(folder, origin_of(folder))
    return {name: _as_typed(value) for name, value in stored.items()}


def _without_empty(options: Mapping[str, Any]) -> Options:
    """An empty value, such as `against=[]`, asks for the default."""
    return {name: value for name, value in options.items() if value not in (None, "", []) and value is not False}


def as_arguments(options: Mapping[str, Any]) -> Message:
    """Each option with its value, which on the command line is as the user would type it."""
    words: list[Part] = []
    for name, value in sorted(options.items()):
        for one in value if name in ("against", "tag") else [value]:
            words.append(Argument(name))
            if one is not True:
                words.append(shlex.quote(",".join(map(str, one)) if isinstance(one, list) else str(one)))
    return joined(" ", words)


def _lost(before: Options, now: Options) -> Options:
    """What would go unnoticed. That a new value replaces an old one needs no telling, but a shorter list does."""
    lost = {name: value for name, value in before.items() if name not in now and _REPLACES.get(name) not in now}
    lost["against"] = [
        path for path in before.get("against", ()) if path.resolve() not in map(Path.resolve, now.get("against", ()))
    ]
    lost["check"] = [name for name in before.get("check", ()) if name not in now.get("check", ())]
    tag_names = {tag.partition("=")[0] for tag in now.get("tag", ())}
    lost["tag"] = [tag for tag in before.get("tag", ()) if tag.partition("=")[0] not in tag_names]
    return _without_empty(lost)


def _check_present(folder: Path, options: Options) -> None:
    for name, value in options.items():
        values = value if isinstance(value, list) else [value]
        gone = [path for path in values if isinstance(path, Path) and not path.exists()]
        if gone:
            raise InputError(
                f"{folder} was made with ",
                Argument(name),
                f" {gone[0]}, which is gone",
                advice=("give its new place, or set ", Argument("forget"), f" to {name} to do without it"),
            )
