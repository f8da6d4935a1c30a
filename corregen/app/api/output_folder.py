"""The folder that `corregen cluster` writes into, which may hold the user's own files too."""

import hashlib
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from corregen.errors import InputError
from corregen.io.storage import atomic, read_json, write_json

# For each file, the digests of what we may have left there; and where the things lie that the results came from.
_RECORD = ".corregen.json"


def check_replaceable(folder: Path, names: Sequence[str], input_path: Path) -> dict[str, list[str]]:
    """Refuse unless each file is absent, or just as we wrote it and not the input. Returns their digests."""
    written = read_json(folder / _RECORD)["files"] if (folder / _RECORD).exists() else {}
    present = {}
    for path in (folder / name for name in names if (folder / name).exists()):
        if path.samefile(input_path):
            raise InputError(f"{path} is the input, and would be overwritten; choose another `out`")
        present[path.name] = [_digest(path)] if path.is_file() else [""]
        if present[path.name][0] not in written.get(path.name, []):
            why = "has been changed since corregen wrote it" if path.name in written else "was not written by corregen"
            raise InputError(f"{path} {why}, and would be overwritten; move it, or choose another `out`")
    return present


def publish(made_in: Path, folder: Path, names: Sequence[str], input_path: Path, origin: Mapping[str, Path]) -> None:
    old, new = check_replaceable(folder, names, input_path), {name: [_digest(made_in / name)] for name in names}
    # One of the two spellings outlives moving the folder alone, and the other moving all that is around it.
    places = {role: [os.path.relpath(p.resolve(), folder.resolve()), str(p.resolve())] for role, p in origin.items()}
    # Recorded first, so that both the old and the new files are ours if the copying is cut short.
    write_json(folder / _RECORD, {"files": {name: old.get(name, []) + new[name] for name in names}, "origin": places})
    for name in names:
        with atomic(folder / name) as partial:
            shutil.copyfile(made_in / name, partial)


def origin_of(folder: Path) -> dict[str, Path]:
    """Those of the places that `publish` recorded that still exist."""
    places = read_json(folder / _RECORD).get("origin", {}) if (folder / _RECORD).exists() else {}
    spelt = ((role, (folder / path).resolve()) for role, paths in places.items() for path in reversed(paths))
    return {role: path for role, path in spelt if path.exists()}


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
