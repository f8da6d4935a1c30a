"""The INPUT of `corregen cluster` and `corregen predict` as a catalogue entry, and flags in place of its keys."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corregen.app.settings.config import Configuration, source_of
from corregen.app.settings.schema import Dataset
from corregen.errors import InputError

_FLAGS = {
    **{f"columns.{role}": f"--{role}-column" for role in ("id", "image", "text")},
    **{key: f"--{key.replace('_', '-')}" for key in ("clusters", "encoding", "image_dir", "max_skipped", "sample")},
    **dict.fromkeys(["labels", "columns.label"], "--labels"),
    **dict.fromkeys(["views", "variables"], "--views"),
}
_ANY_KEY = "|".join(map(re.escape, _FLAGS))


@dataclass(frozen=True)
class UserInput:
    """The input, and the flags that say how to read it."""

    path: Path
    id_column: str | None
    image_column: str | None
    text_column: str | None
    image_dir: Path | None
    encoding: str

    @property
    def name(self) -> str:
        """Names the input's part of the cache. Inputs may share one, since jobs are told apart by their specs."""
        path = self.path.resolve() if self.path.name in ("", "..") else self.path
        return re.sub(r"[^A-Za-z0-9_.-]+", "-", path.name if path.is_dir() else path.stem).strip("_.-") or "input"

    @property
    def source(self) -> str:
        return "folders" if self.path.is_dir() else source_of(self.path)

    def keys(self) -> dict[str, Any]:
        """The input's entry as a config would hold it."""
        columns = {"id": self.id_column, "image": self.image_column, "text": self.text_column}
        of_tables: dict[str, Any] = {"columns": {role: name for role, name in columns.items() if name}}
        of_tables["image_dir"] = str(self.image_dir.resolve()) if self.image_dir else ""
        if self.source != "table" and any(of_tables.values()):
            raise InputError(f"--image-dir and the column flags are for tables, and {self.path} is not one")
        # A table that is a link keeps its own folder, where its images' paths start.
        path = self.path.resolve() if self.path.is_dir() else self.path.parent.resolve() / self.path.name
        return {"source": self.source, "path": str(path), "encoding": self.encoding, "labels": False, **of_tables}

    def entry(self, **keys: Any) -> Dataset:
        return Configuration([{"datasets": {self.name: self.keys() | keys}}]).dataset(self.name)


def with_flags(message: str, name: str) -> str:
    """The stages' advice names the keys of a data set's entry, which a user of these commands sets with flags."""
    keys = rf"(?:config )?datasets\.{re.escape(name)}\.({_ANY_KEY})\b|(?:the data set's )?`({_ANY_KEY})`"
    return re.sub(keys, lambda match: _FLAGS[match[1] or match[2]], message)
