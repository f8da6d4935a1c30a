"""The folder that `cluster` and `predict` write into, which may hold the user's own files too."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

from corregen.errors import Argument, InputError
from corregen.io.model_file import MODEL_FILE
from corregen.io.storage import read_json, write_json
from corregen.migrations.results import current_origin
from corregen.rows.table import TABLE_FILE
from extractors.sources.formulas import RECORD

FILES = (
    TABLE_FILE,
    "clusters.csv",
    "suspect_pairs.csv",
    "skipped.csv",
    "kept.csv",
    MODEL_FILE,
    "report.html",
    "run.json",
)


@dataclass(frozen=True)
class Origin:
    """What a folder's results came from. It is empty for a folder that has no record of that."""

    places: dict[str, Path] = field(default_factory=dict)
    """The `input`, the `root` of its paths, the `join` folder in the cache, and for `predict` the `model`'s folder."""
    keys: dict[str, Any] = field(default_factory=dict)
    """How the input was read: the keys of its entry, less those places."""
    columns: dict[str, str] = field(default_factory=dict)
    """The table's column for each role, given or guessed."""
    has_stored_pictures: bool = False
    compared: list[str] = field(default_factory=lambda: ["split", "other columns"])
    """What besides their images and texts told its rows apart as duplicates or leaks."""
    options: dict[str, Any] | None = None
    """The arguments that a rerun takes unless it is given others. Read them with `options_of`."""
    against_states: list[str | None] = field(default_factory=list)
    """A digest of each set in the option `against`, as it was then."""
    model_decisions: str = ""
    """For `predict`, a digest of the decisions that the model's folder had then."""


def check_replaceable(folder: Path, input_path: Path) -> dict[str, list[str]]:
    """Refuse unless each file is absent, or just as we wrote it and not the input. Returns their digests."""
    written = _record(folder).get("files", {})
    present = {}
    for name in FILES:
        path = folder / name
        if not path.exists():
            continue
        if path.samefile(input_path):
            raise InputError(
                f"{path} is the input, and would be overwritten", advice=("choose another ", Argument("out"))
            )
        digest = file_digest(path) if path.is_file() else ""
        if digest not in written.get(name, []):
            why = "has been changed since corregen wrote it" if name in written else "was not written by corregen"
            raise InputError(
                f"{path} {why}, and would be overwritten", advice=("move it, or choose another ", Argument("out"))
            )
        present[name] = [digest]
    return present


def check_writable(path: Path, argument: str) -> None:
    """Before the work, and without making a folder."""
    folder = next(place for place in (path.absolute(), *path.absolute().parents) if place.exists())
    try:
        with TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"\0")
    except OSError as error:
        raise InputError(
            f"cannot write into {folder} ({error.strerror})", advice=("choose another ", Argument(argument))
        ) from error


def check_unchanged(folder: Path, names: Sequence[str]) -> None:
    """Refuse files that were edited or damaged, or that belong to two runs."""
    written = _record(folder).get("files", {})
    for path in (folder / name for name in names if name in written):
        if file_digest(path) != written[path.name][-1]:
            raise InputError(
                f"{path} is not as corregen wrote it; move it away and make the folder again. "
                "To keep or drop rows, list them in decisions.csv"
            )


@contextmanager
def publishing(folder: Path, input_path: Path, origin: Origin) -> Iterator[Path]:
    """Yields a hidden folder for the `FILES`. They replace the old ones only when all are written."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(".partial", ".", folder) as name:
        staging = Path(name)
        try:
            yield staging
        except OSError as error:
            shown = str(error.filename).replace(name, str(folder)) if error.filename else str(folder)
            raise OSError(error.errno, error.strerror or str(error), shown) from error
        old = check_replaceable(folder, input_path)
        # Recorded first, so that both the old and the new files are ours if the renaming is cut short.
        files = {name: [*old.get(name, []), file_digest(staging / name)] for name in FILES}
        write_json(folder / RECORD, {"files": files, **_stored(origin, folder)})
        for file in FILES:
            (staging / file).replace(folder / file)


def origin_of(folder: Path) -> Origin:
    record = _record(folder)
    if "origin" not in record:
        return Origin()
    fields: dict[str, Any] = dict(current_origin(record["origin"], folder))
    fields["places"] = {role: _found(folder, *spellings) for role, spellings in fields["places"].items()}
    if "options" in record:
        fields["options"] = {name: _option_from_json(value, folder) for name, value in record["options"].items()}
    return Origin(**fields, against_states=record.get("against_states", []))


def _stored(origin: Origin, folder: Path) -> dict[str, Any]:
    fields = dict(vars(origin))
    fields["places"] = {role: _spellings(folder, path) for role, path in origin.places.items()}
    record = {"origin": fields, "against_states": fields.pop("against_states")}
    options = fields.pop("options")
    if options is not None:
        record["options"] = {name: _option_as_json(value, folder) for name, value in options.items()}
    return record


def _option_as_json(value: Any, folder: Path) -> Any:
    if isinstance(value, list):
        return [_option_as_json(item, folder) for item in value]
    return {"path": _spellings(folder, value.absolute())} if isinstance(value, Path) else value


def _option_from_json(value: Any, folder: Path) -> Any:
    if isinstance(value, list):
        return [_option_from_json(item, folder) for item in value]
    return _found(folder, *value["path"]) if isinstance(value, dict) else value


def _spellings(folder: Path, path: Path) -> list[str]:
    """The relative path outlives moving the whole project, and the absolute one moving this folder alone."""
    return [os.path.relpath(path, folder.resolve()), str(path)]


def _found(folder: Path, relative: str, absolute: str) -> Path:
    beside = Path(os.path.normpath(folder.resolve() / relative))
    return beside if beside.exists() else Path(absolute)


def _record(folder: Path) -> dict[str, Any]:
    return read_json(folder / RECORD) if (folder / RECORD).exists() else {}


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
