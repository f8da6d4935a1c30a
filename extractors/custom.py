"""Run an extractor that the user wrote, which a catalogue entry names as `family: "module:Class"`."""

import ast
import hashlib
import inspect
import io
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from extractors.base import Extractor
from extractors.errors import ExtractionError, UserError, unreadable_file
from extractors.images import read_image
from extractors.texts import TextExtractor
from extractors.working_folder import working_folder_importable

if TYPE_CHECKING:
    from extractors.catalogue import CustomSettings

_KINDS = ("image", "text", "file")


def class_of(family: str) -> type[Extractor]:
    """The class as its file has it now, even if the file was edited since this process first loaded it."""
    module_name, _, class_name = family.partition(":")
    with working_folder_importable():
        module = _module(module_name, _spec_of(module_name).origin, source_digest(family))
    found = getattr(module, class_name, None)
    if not (isinstance(found, type) and issubclass(found, Extractor)):
        raise ExtractionError(f"{module.__file__} has no class {class_name} built on extractors.Extractor")
    if inspect.isabstract(found):
        raise ExtractionError(f"{family} has no method prepare(self, item)", advice="return the item's vector from it")
    if found.reads not in _KINDS:
        raise ExtractionError(f"{family} reads {found.reads!r}", advice='set reads to "image", "text" or "file"')
    if found.fit is not Extractor.fit:
        raise ExtractionError(
            f"{family} defines fit, but an item's vector is cached, and so must depend on that item alone",
            advice="fit it beforehand, and load the result in __init__",
        )
    return found


def source_digest(family: str) -> str:
    """Of the code in the class's file. Comments and layout do not count."""
    with working_folder_importable():
        path = Path(str(_spec_of(family.partition(":")[0]).origin))
    with _as_users_fault(str(path)):
        tree = ast.parse(path.read_bytes(), path)
    return hashlib.sha256(ast.dump(tree).encode()).hexdigest()[:16]


class Custom(TextExtractor):
    """Decodes each item for the user's class, and checks what that returns."""

    def __init__(self, settings: "CustomSettings") -> None:
        self._family = settings.family
        self._width: int | None = None
        extractor_class = class_of(settings.family)
        with working_folder_importable(), _as_users_fault(self._family):
            self._extractor = extractor_class(**(settings.model_extra or {}))
        self.batch_size = settings.batch_size or self._extractor.batch_size
        self.least_side = self._extractor.least_side

    def prepare(self, item: Any) -> Any:
        decoded = self._decoded(item)
        with _as_users_fault(self._family):
            return self._extractor.prepare(decoded)

    def encode(self, prepared: list[Any]) -> np.ndarray:
        with _as_users_fault(self._family):
            vectors = np.asarray(self._extractor.encode(prepared), np.float32)
        if vectors.ndim == 2:
            self._width = self._width or vectors.shape[1]
        if vectors.shape != (len(prepared), self._width):
            raise ExtractionError(
                f"{self._family} gave an array of shape {list(vectors.shape)} for {len(prepared)} items",
                advice="give each item one flat vector, all of the same length",
            )
        return vectors

    def _decoded(self, item: Any) -> Any:
        if self._extractor.reads == "image":
            return read_image(item, self.least_side)
        if self._extractor.reads == "text":
            return super().prepare(item)
        try:
            return item if isinstance(item, io.BytesIO) else io.BytesIO(Path(item).read_bytes())
        except OSError as error:
            raise unreadable_file("file", error) from error


def _spec_of(module_name: str) -> ModuleSpec:
    invalidate_caches()
    spec = None
    with suppress(ImportError, ValueError):
        # Not one that is loaded already, which may be another working folder's.
        spec = find_spec(module_name) if "." in module_name else PathFinder.find_spec(module_name)
        spec = spec or find_spec(module_name)
    if spec is None or not str(spec.origin).endswith(".py"):
        raise ExtractionError(
            f"cannot find the module '{module_name}'",
            advice="put the class into a .py file in the working folder, or install its package",
        )
    return spec


@cache
def _module(name: str, path: str, _digest: str) -> ModuleType:
    """Compiled from the source, since `import` would return what it loaded before the file was edited."""
    module = module_from_spec(_spec_of(name))
    sys.modules[name] = module
    with _as_users_fault(path):
        exec(compile(Path(path).read_bytes(), path, "exec"), vars(module))
    return module


@contextmanager
def _as_users_fault(name: str) -> Iterator[None]:
    """An error in the user's code stops the run with its place. Only an `UnreadableError` skips a row."""
    try:
        yield
    except (UserError, MemoryError):
        raise
    except Exception as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename != __file__]
        place = f" at {frames[0].filename}, line {frames[0].lineno}" if frames else ""
        raise ExtractionError(f"{name} failed{place} ({type(error).__name__}: {error})") from error
