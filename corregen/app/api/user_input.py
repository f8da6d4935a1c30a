"""The input of `cluster` and `predict`, as an entry of the catalogue of data sets."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa

from corregen.app.api.calls import library_call
from corregen.app.datasets.layouts import checked, open_source, source_of
from corregen.app.settings.config import Configuration
from corregen.app.settings.host import host_of
from corregen.errors import InputError
from corregen.io.storage import atomic
from extractors.sources.base import Source

Data: TypeAlias = str | PathLike[str] | pd.DataFrame


@dataclass(frozen=True)
class UserInput:
    """The input, and the arguments that say how to read it."""

    path: Path
    id_column: str | None
    image_column: str | None
    text_column: str | None
    image_dir: Path | None
    encoding: str
    is_frame: bool = False
    """Whether the path is only our copy of a DataFrame."""

    def __str__(self) -> str:
        return "the DataFrame" if self.is_frame else str(self.path)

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
            raise InputError(f"`image_dir` and the names of columns are for tables, and {self.path} is not one")
        # A table that is a link keeps its own folder, where its images' paths start.
        path = self.path.resolve() if self.path.is_dir() else self.path.parent.resolve() / self.path.name
        return {"source": self.source, "path": str(path), "encoding": self.encoding, "labels": False, **of_tables}

    def opened(self, **keys: Any) -> Source:
        entry = Configuration([{"datasets": {self.name: self.keys() | keys}}]).dataset(self.name)
        return open_source(checked(self.name, entry), Path(entry.path))


@contextmanager
def reading(
    data: Data,
    id_column: str | None,
    image_column: str | None,
    text_column: str | None,
    image_dir: str | PathLike[str] | None,
    encoding: str,
    keep: bool = False,
) -> Iterator[UserInput]:
    """A library call on `data`. A DataFrame becomes a Parquet file, which with `keep` stays in the cache."""
    is_frame, root = isinstance(data, pd.DataFrame), Path(image_dir).expanduser() if image_dir else None
    if root is not None and not root.is_dir():
        raise InputError(f"`image_dir`: there is no folder {root}")
    with ExitStack() as stack:
        if isinstance(data, pd.DataFrame):
            folder = host_of(Configuration()).cache_dir if keep else Path(stack.enter_context(TemporaryDirectory()))
            path, root = _saved_frame(data, folder.resolve()), root or Path.cwd()
        elif not isinstance(data, str | PathLike):
            raise InputError(
                f"the input must be a path or a DataFrame, not a {type(data).__name__}; "
                "arrays go to an estimator, as in corregen.CorreGenPlus(n_clusters='auto').fit(views)"
            )
        elif not (path := Path(data).expanduser()).exists():
            raise InputError(f"there is no {path}")
        user_input = UserInput(path, id_column, image_column, text_column, root, encoding, is_frame)
        with library_call(user_input.name, {str(path): str(user_input)}):
            yield user_input


def _saved_frame(frame: pd.DataFrame, folder: Path) -> Path:
    """Named by its content, so that it stays true for every run that was made from it."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = (frame.reset_index(named) if named else frame).rename(columns=str)
    if (repeated := frame.columns[frame.columns.duplicated()]).size:
        raise InputError(f"the DataFrame has several columns called '{repeated[0]}'; rename them")
    content = frame.assign(**{name: _storable(frame[name]) for name in frame}).to_parquet(index=False)
    path = folder / "dataframe" / "input" / hashlib.sha256(content).hexdigest()[:16] / "dataframe.parquet"
    if not path.exists():
        with atomic(path) as partial:
            partial.write_bytes(content)
    return path


def _storable(column: pd.Series) -> pd.Series:
    """Paths, and columns that mix numbers with texts, become texts."""
    try:
        pa.array(column, from_pandas=True)
    except pa.ArrowException:
        return column.map(str, na_action="ignore")
    return column
