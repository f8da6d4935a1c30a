"""The input of `cluster` and `predict`, as an entry of the catalogue of data sets."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from corregen.curate.calls import library_call
from corregen.curate.folder.output_folder import Origin, origin_of
from corregen.curate.inputs.in_memory import saved_array, saved_table
from corregen.errors import Argument, InputError
from corregen.migrations.listings import as_listed_then
from corregen.pipeline.datasets.layouts import checked, open_source, source_of
from corregen.pipeline.datasets.recipes import COPIED_INPUTS, SCRATCH
from corregen.pipeline.execution.cache_users import note_use
from corregen.pipeline.execution.locks import JobLocks
from corregen.pipeline.settings.config import Configuration
from corregen.pipeline.settings.fields import problem_of
from corregen.pipeline.settings.host import Host, host_of
from corregen.pipeline.settings.schema import Dataset
from extractors.sources.base import Source
from extractors.sources.file_kinds import shown, stem_of
from extractors.sources.tables.base import is_file_of_vectors

if TYPE_CHECKING:
    import datasets

Data: TypeAlias = "str | PathLike[str] | pd.DataFrame | datasets.Dataset | datasets.DatasetDict"
Vectors: TypeAlias = str | PathLike[str] | np.ndarray | Sequence[str | PathLike[str] | np.ndarray]


@dataclass(frozen=True)
class UserInput:
    """The input, and the arguments that say how to read it."""

    path: Path
    id_column: str | None
    image_column: str | None
    text_column: str | None
    image_dir: Path | None
    encoding: str | None
    vectors: list[str]
    is_frame: bool
    """Whether the path is only our copy of a DataFrame or a Dataset."""
    host: Host
    job_locks: JobLocks
    """These two are of the cache in which its jobs run."""
    config: Configuration

    def __str__(self) -> str:
        return shown(self.path)

    @property
    def name(self) -> str:
        """Names the input's part of the cache. Inputs may share one, since jobs are told apart by their specs."""
        path = self.path.resolve() if self.path.name in ("", "..") else self.path
        return re.sub(r"[^A-Za-z0-9_.-]+", "-", path.name if path.is_dir() else stem_of(path)).strip("_.-") or "input"

    @property
    def source(self) -> str:
        return "folders" if self.path.is_dir() else source_of(self.path)

    def keys(self) -> dict[str, Any]:
        """The input's entry as a config would hold it."""
        columns = {"id": self.id_column, "image": self.image_column, "text": self.text_column}
        # A table that is a link keeps its own folder, where its images' paths start.
        path = self.path.resolve() if self.path.is_dir() else self.path.parent.resolve() / self.path.name
        return {
            "source": self.source,
            "path": str(path),
            "encoding": self.encoding or "utf-8",
            "labels": False,
            "columns": {role: name for role, name in columns.items() if name},
            "image_dir": str(self.image_dir.resolve()) if self.image_dir else "",
            "vectors": self.vectors,
        }

    def entry(self, **keys: Any) -> Dataset:
        return _entry(self.name, self.keys() | keys)

    def opened(self, **keys: Any) -> Source:
        return _opened(self.name, self.keys() | keys)


def _entry(name: str, keys: dict[str, Any]) -> Dataset:
    try:
        return checked(name, Dataset.model_validate(keys))
    except ValidationError as error:
        raise _naming_argument(error.errors()[0]) from None


def _opened(name: str, keys: dict[str, Any]) -> Source:
    entry = _entry(name, keys)
    return open_source(entry, Path(entry.path))


def _naming_argument(fault: ErrorDetails) -> InputError:
    key, *inner = fault["loc"]
    argument = f"{inner[0]}_column" if key == "columns" else str(key)
    return InputError(problem_of(fault), argument=argument)


def reopened(origin: Origin) -> Source:
    """The input of a finished run, read as it was then."""
    return as_listed_then(_opened("input", keys_of(origin)), origin)


def keys_of(origin: Origin) -> dict[str, Any]:
    root = {"image_dir": str(origin.places["root"])} if origin.keys.get("image_dir") else {}
    # Files of vectors may be gone, and hold nothing of the rows.
    columns = [name for name in origin.keys["vectors"] if not is_file_of_vectors(name)]
    keys: dict[str, Any] = origin.keys | root | {"path": str(origin.places["input"]), "vectors": columns}
    # A column that the user has added since must not change the guess.
    roles = {role: name for role, name in origin.columns.items() if role != "label"}
    return keys | {"columns": roles | keys.get("columns", {})}


@contextmanager
def reading(
    data: Data,
    id_column: str | None,
    image_column: str | None,
    text_column: str | None,
    image_dir: str | PathLike[str] | None,
    encoding: str | None,
    vectors: Vectors | None,
    keep: bool | None = False,
) -> Iterator[UserInput]:
    """A library call on `data`. A DataFrame or an array becomes a file in the cache.

    Without `keep`, that cache goes when the call ends. It shares its vectors with the lasting one, if there is one.
    None keeps it if there is a cache already.
    """
    is_frame = not isinstance(data, str | PathLike)
    root = Path(image_dir).expanduser() if image_dir else None
    if root is not None and not root.is_dir():
        raise InputError(f"there is no folder {root}", argument="image_dir")
    config = Configuration()
    with _cache_for_call(config, keep) as host, closing(JobLocks(host.vectors_dir)) as job_locks:
        if host.vectors_dir.exists():
            job_locks.take_part()
        saved_inputs = host.cache_dir.resolve() / COPIED_INPUTS
        if isinstance(data, str | PathLike):
            path = Path(data).expanduser()
            if not path.exists():
                raise InputError(f"there is no {path}")
        else:
            path = saved_table(data, saved_inputs)
            root = root or Path.cwd()
        vector_names = _vector_names(vectors, saved_inputs)
        if not host.cache_dir.name.startswith(SCRATCH):
            files = [path, *map(Path, vector_names)]
            note_use(host.cache_dir, [file.parent for file in files if file.is_relative_to(saved_inputs)])
        user_input = UserInput(
            path, id_column, image_column, text_column, root, encoding, vector_names, is_frame, host, job_locks, config
        )
        with library_call():
            yield as_its_origin(user_input) if path.name == "kept.csv" else user_input


@contextmanager
def _cache_for_call(config: Configuration, keep: bool | None) -> Iterator[Host]:
    host = host_of(config)
    has_cache = os.access(host.cache_dir, os.W_OK)
    if keep or (keep is None and has_cache):
        yield host
        return
    lasting = host.cache_dir if has_cache else None
    with TemporaryDirectory(prefix=SCRATCH, dir=lasting) as scratch:
        yield replace(host, cache_dir=Path(scratch), lasting_cache=lasting)


def as_its_origin(kept: UserInput) -> UserInput:
    """Our kept.csv holds the paths as the user wrote them, so it is read as the user's input was."""
    origin = origin_of(kept.path.parent)
    if origin.has_stored_pictures and kept.image_dir is None and not kept.vectors:
        raise InputError(
            f"the images of {kept.path} lie inside {origin.places['input']}; write the kept rows out with "
            f"`corregen export {kept.path.parent} --to kept --format webdataset`, and give that folder"
        )
    return replace(
        kept,
        id_column=kept.id_column or origin.columns.get("id"),
        image_column=kept.image_column or origin.columns.get("image"),
        text_column=kept.text_column or origin.columns.get("text"),
        image_dir=kept.image_dir or origin.places.get("root"),
    )


def _vector_names(vectors: Vectors | None, folder: Path) -> list[str]:
    """Each as the source takes it: a column's name or a file's path. Arrays are saved in `folder`."""
    if vectors is None:
        return []
    if isinstance(vectors, PathLike) or (isinstance(vectors, np.ndarray) and vectors.ndim == 2):
        return [_vector_name(vectors, 0, folder)]
    given = vectors.split(",") if isinstance(vectors, str) else vectors
    return [_vector_name(one, position, folder) for position, one in enumerate(given)]


def _vector_name(given: str | PathLike[str] | np.ndarray, position: int, folder: Path) -> str:
    """A file is looked for from the working folder first. The source looks for all else."""
    if isinstance(given, str | PathLike):
        name = str(given).strip()
        path = Path(name).expanduser()
        return str(path.absolute()) if is_file_of_vectors(name) and path.is_file() else name
    array = np.asarray(given)
    if array.ndim != 2 or array.dtype.kind not in "fiu":
        raise InputError(
            Argument("vectors"), " must be a list of files, of columns, or of matrices with a row for each row"
        )
    return str(saved_array(array, folder, f"vectors{position}.npy"))
