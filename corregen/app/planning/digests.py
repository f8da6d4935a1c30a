"""Digests of settings, of code and of raw files: the ingredients of cache keys."""

import ast
import hashlib
import json
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from corregen import _HOMES
from corregen.errors import InputError
from corregen.io.storage import read_json, write_json

_OWN_PACKAGES = ("corregen", "extractors")
_OWN_ROOT = Path(__file__).resolve().parents[3]
# These check, report or store; editing them cannot change a result.
_NEUTRAL = {
    "corregen",
    "corregen.app.stages.context",
    "corregen.app.planning.digests",
    "corregen.app.datasets.reuse",
    "corregen.app.settings.schema",
    "corregen.validation",
    "corregen.arrays",
    "corregen.trust.suspects",
    "corregen.errors",
    "corregen.nn.progress",
    "corregen.io.storage",
    "extractors",
    "extractors.catalogue",
    "extractors.errors",
}
# The package loads these lazily, so no import statement leads to their code.
_PUBLIC = {f"corregen.{name}": f"corregen.{home}" for name, home in _HOMES.items()}


def canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def digest(value: Any) -> str:
    return hashlib.sha256(canonical(value).encode()).hexdigest()[:16]


def code_digest(*modules: str, without: Collection[str] = ()) -> str:
    """A digest of `modules` and all that they import from their packages, less comments, docstrings and layout."""
    return _code_digest(modules, frozenset(without))


@cache
def _code_digest(modules: tuple[str, ...], without: frozenset[str]) -> str:
    packages = {*_OWN_PACKAGES, *(module.split(".")[0] for module in modules)}
    digests: dict[str, str] = {}
    pending = list(modules)
    while pending:
        module = pending.pop()
        module = _PUBLIC.get(module, module)
        if module in digests or module in _NEUTRAL or module in without or module.split(".")[0] not in packages:
            continue
        if (path := _source_of(module)) is not None:
            digests[module], imports = _parse(path, module)
            pending += imports
        elif module in modules:
            raise InputError(f"cannot find the module '{module}'; install it, or run from the folder that holds it")
    return digest(digests)


@cache
def _source_of(module: str) -> Path | None:
    """Found without importing, which could load torch."""
    roots = [_OWN_ROOT] if module.split(".")[0] in _OWN_PACKAGES else [Path.cwd(), *map(Path, sys.path)]
    stems = (root.joinpath(*module.split(".")) for root in roots)
    return next(
        (path for stem in stems for path in (stem / "__init__.py", stem.with_suffix(".py")) if path.is_file()), None
    )


@cache
def _parse(path: Path, module: str) -> tuple[str, list[str]]:
    tree = ast.parse(path.read_bytes(), path)
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    imports: list[str] = []
    for node in ast.walk(tree):
        imports += _imported_by(node, package)
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [s for s in node.body if not (isinstance(s, ast.Expr) and isinstance(s.value, ast.Constant))]
    return digest(ast.dump(tree)), imports


def _imported_by(node: ast.AST, package: str) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) == "corregen":
        yield f"corregen.{node.attr}"
    elif isinstance(node, ast.ImportFrom):
        parents = [package.rsplit(".", node.level - 1)[0]] if node.level else []
        origin = ".".join([*parents, *filter(None, [node.module])])
        yield origin
        yield from (f"{origin}.{alias.name}" for alias in node.names)


class FileDigests:
    """Digests of file contents. A file is read again only if its size, times or inode have changed."""

    def __init__(self, memo: Path) -> None:
        self._memo = memo
        self._known: dict[str, list[Any]] = read_json(memo)["files"] if memo.exists() else {}
        self._changed = False

    def __call__(self, path: Path) -> str | None:
        """None for a file that is missing or cannot be read."""
        try:
            stat = path.stat()
            signature = f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns} {stat.st_ino}"
            if self._known.get(str(path), [None])[0] != signature:
                with path.open("rb") as file:
                    self._known[str(path)] = [signature, hashlib.file_digest(file, "sha256").hexdigest()[:16]]
                self._changed = True
        except (OSError, ValueError):
            return None
        return str(self._known[str(path)][1])

    def save(self) -> None:
        if self._changed:
            with suppress(PermissionError):  # only an optimisation
                write_json(self._memo, {"files": self._known})
