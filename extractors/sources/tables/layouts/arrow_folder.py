"""What `save_to_disk` of Hugging Face's `datasets` writes: one data set, or a folder for each split."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from extractors.errors import ExtractionError
from extractors.sources.records import Records, concatenated
from extractors.sources.tables.base import Tabular
from extractors.sources.walking import files_to_carry
from extractors.sources.writing.chosen import Chosen, Edits

SPLITS_FILE = "dataset_dict.json"
STATE_FILE = "state.json"
INFO_FILE = "dataset_info.json"
# These describe the old rows and columns. `datasets` finds the features in the Arrow files.
_OUTDATED_INFO = ("features", "splits", "dataset_size", "download_size", "size_in_bytes")


@dataclass
class ArrowFolder(Tabular):
    kind = "folders"
    formats = ("arrow",)

    exclude: list[str]

    def fits(self) -> bool:
        return (self.path / SPLITS_FILE).is_file() or all(
            (self.path / name).is_file() for name in (STATE_FILE, INFO_FILE)
        )

    @cached_property
    def _folders(self) -> list[Path]:
        """The folder of each split, or the input itself."""
        if not (self.path / SPLITS_FILE).is_file():
            return [self.path]
        return [folder for folder in _listed_in(self.path / SPLITS_FILE, "splits") if folder.name not in self.exclude]

    @cached_property
    def files(self) -> list[Path]:
        """Only those that the state names, since `map` and `filter` leave Arrow files of their own beside them."""
        return [path for folder in self._folders for path in _listed_in(folder / STATE_FILE, "_data_files")]

    def read_rows(self) -> Records:
        records = concatenated(self.path, list(map(self.read_file, self.files)))
        records.notes.append(f"a saved Hugging Face data set of {len(self.files):,} Arrow file(s)")
        return records

    def file_splits(self) -> list[str | None]:
        return [None if path.parent == self.path else path.parent.name for path in self.files]

    @property
    def other_files(self) -> list[PurePosixPath]:
        return [
            name
            for name in files_to_carry(self.path, self.exclude)
            if name.suffix != ".arrow" and name.name not in (SPLITS_FILE, STATE_FILE, INFO_FILE)
        ]

    def write_back(self, chosen: Chosen, to: Path) -> list[str]:
        if not to.is_dir():
            raise ExtractionError("a saved data set is a folder", advice="export to a name without an ending")
        edits, notes = self.edits(chosen)
        parts_by_folder: dict[Path, list[tuple[Path, Edits]]] = {}
        for path, part in self.by_file(edits):
            name = chosen.split or path.parent.relative_to(self.path)
            parts_by_folder.setdefault(to / name, []).append((path, part))
        for folder, parts in parts_by_folder.items():
            self._write_dataset(parts, folder, is_new_split=chosen.split is not None)
        splits = [folder.name for folder in parts_by_folder if folder != to]
        if splits:
            # New splits are written one after the other.
            earlier = _read_json(to / SPLITS_FILE)["splits"] if (to / SPLITS_FILE).exists() else []
            _write_json(to / SPLITS_FILE, {"splits": [*earlier, *splits]})
        return notes

    def _write_dataset(self, parts: list[tuple[Path, Edits]], folder: Path, is_new_split: bool) -> None:
        folder.mkdir(exist_ok=True)
        names = [f"data-{number:05}-of-{len(parts):05}.arrow" for number in range(len(parts))]
        fingerprint = hashlib.sha256()
        for name, (path, part) in zip(names, parts, strict=True):
            self.write_file(path, part, folder / name)
            with (folder / name).open("rb") as file:
                fingerprint.update(hashlib.file_digest(file, "sha256").digest())
        original = parts[0][0].parent
        state = _read_json(original / STATE_FILE)
        state["_data_files"] = [{"filename": name} for name in names]
        # `datasets` takes the results of `map` from its cache while the fingerprint is the same.
        state["_fingerprint"] = fingerprint.hexdigest()[:16]
        if is_new_split:
            state["_split"] = folder.name
        _write_json(folder / STATE_FILE, state)
        info = _read_json(original / INFO_FILE)
        _write_json(folder / INFO_FILE, {key: value for key, value in info.items() if key not in _OUTDATED_INFO})


def _listed_in(path: Path, key: str) -> list[Path]:
    """The files or folders beside `path` that it lists under `key`."""
    try:
        names = [entry["filename"] if isinstance(entry, dict) else entry for entry in _read_json(path)[key]]
        places = [path.with_name(name) for name in names]
        if ".." in names:
            raise ValueError("it names a folder outside the data set")
    except (ValueError, KeyError, TypeError, FileNotFoundError) as error:
        raise ExtractionError(f"{path} cannot be read ({error})", advice="save the data set again") from error
    missing = [place for place in places if not place.exists()]
    if missing:
        raise ExtractionError(f"{missing[0]} is missing", advice="get it, or save the data set again")
    return places


def _read_json(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes())


def _write_json(path: Path, content: dict[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=2), encoding="utf-8")
