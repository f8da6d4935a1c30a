"""A digest of what some code does. Comments, messages, layout, the Python version and its folder do not count."""

import ast
import re
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from importlib.util import decode_source, find_spec
from itertools import accumulate
from pathlib import Path
from typing import Any

from corregen import _HOMES
from corregen.errors import InputError
from corregen.home import PACKAGE
from corregen.io.digests import digest

_OWN_PACKAGES = ("corregen", "extractors")
# These check, report or store; editing them cannot change a result.
_NEUTRAL = (
    "corregen.curate",
    "corregen.pipeline.core.provenance",
    "corregen.pipeline.datasets.shared_work",
    "corregen.pipeline.datasets.vector_order",
    "corregen.io.digests",
    "corregen.pipeline.datasets.pace",
    "corregen.pipeline.logs",
    "corregen.pipeline.planning",
    "corregen.pipeline.settings",
    "corregen.pipeline.stages.context",
    "corregen.pipeline.core.curves",
    "corregen.home",
    "corregen.errors",
    "corregen.evaluation.catalogue",
    "corregen.evaluation.memory",
    "corregen.io.model_file",
    "corregen.io.storage",
    "corregen.methods._saving",
    "corregen.migrations",
    "corregen.nn.progress",
    "corregen.validation",
    "extractors.catalogue",
    "extractors.errors",
)
_WORDING = ("corregen.trust.reasons",)
_SPEAKS = re.compile(r"print|say|warnings\.warn|_?(log|LOG|logger|logging)\.(debug|info|warning)")
# The package loads these lazily, so no import statement leads to their code.
_PUBLIC = {f"corregen.{name}": f"corregen.{home}" for name, home in _HOMES.items()}


def code_digest(*modules: str, without: tuple[str, ...] = (), with_wording: bool = False) -> str:
    """Of `modules` and all that they import, other than installed libraries and what lies under `without`.

    The words of messages count only `with_wording`, which is for the stages that write them down.
    """
    without += _NEUTRAL if with_wording else _NEUTRAL + _WORDING
    return _code_digest(modules, without, with_wording, Path.cwd())


def users_source(*modules: str) -> dict[str, str]:
    """The source of those `modules` that are not ours, and of all that they import other than libraries, by name."""
    files = _files_reached(modules, _OWN_PACKAGES, False, Path.cwd())
    return {module: decode_source(path.read_bytes()) for module, path in sorted(files.items())}


@cache
def _code_digest(modules: tuple[str, ...], without: tuple[str, ...], with_wording: bool, working_folder: Path) -> str:
    files = _files_reached(modules, without, with_wording, working_folder)
    return digest({module: _parse(path, module, with_wording)[0] for module, path in files.items()})


def _files_reached(
    modules: tuple[str, ...], without: tuple[str, ...], with_wording: bool, working_folder: Path
) -> dict[str, Path]:
    followed_packages = {*_OWN_PACKAGES, *(module.partition(".")[0] for module in modules)}
    skipped_prefixes = tuple(f"{module}." for module in without)
    files: dict[str, Path] = {}
    pending = [(module, working_folder) for module in modules]
    while pending:
        module, importers_folder = pending.pop()
        module = _PUBLIC.get(module, module)
        if module in files or module in _OWN_PACKAGES or f"{module}.".startswith(skipped_prefixes):
            continue
        path = _source_of(module, working_folder, importers_folder)
        if path is None and module in modules:
            raise InputError(f"cannot find the module '{module}'; install it, or run from the folder that holds it")
        if path is not None and (module.partition(".")[0] in followed_packages or not _is_library(path)):
            files[module] = path
            _, imports = _parse(path, module, with_wording)
            # Importing a module runs its packages first.
            packages = accumulate(module.split("."), lambda above, name: f"{above}.{name}")
            pending += [(name, path.parent) for name in (*imports, *packages)]
    return files


def _source_of(module: str, *other_folders: Path) -> Path | None:
    """Found as Python would find it, but without importing, which could load torch."""
    package = module.partition(".")[0]
    roots = [PACKAGE.parent] if package in _OWN_PACKAGES else [*_installed_in(package), *other_folders]
    stems = (root.joinpath(*module.split(".")) for root in roots)
    files = (path for stem in stems for path in (stem / "__init__.py", stem.with_suffix(".py")))
    return next(filter(Path.is_file, files), None)


def _installed_in(package: str) -> list[Path]:
    found = find_spec(package) if package not in ("", "__main__") else None
    if found is None:
        return []
    return [Path(place).parent for place in found.submodule_search_locations or [str(found.origin)]]


def _is_library(path: Path) -> bool:
    is_standard = path.is_relative_to(sysconfig.get_path("stdlib", vars={"installed_base": sys.base_prefix}))
    return is_standard or "site-packages" in path.parts or "dist-packages" in path.parts


@cache
def _parse(path: Path, module: str, with_wording: bool) -> tuple[str, list[str]]:
    try:
        tree = ast.parse(path.read_bytes(), path)
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}") from error
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    imports = [name for node in _run_time_nodes(tree) for name in _imported_by(node, package)]
    return digest(outline(tree if with_wording else _WithoutMessages().visit(tree))), imports


class _WithoutMessages(ast.NodeTransformer):
    """Removes what is printed or logged, and the text of what is raised. Every other string counts."""

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        return ast.Raise(node.exc.func if isinstance(node.exc, ast.Call) else node.exc)

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        is_message = isinstance(node.value, ast.Call) and _SPEAKS.fullmatch(ast.unparse(node.value.func))
        return ast.Expr(ast.Constant("")) if is_message else node


def _run_time_nodes(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    is_for_types = isinstance(node, ast.If) and ast.unparse(node.test) in ("TYPE_CHECKING", "typing.TYPE_CHECKING")
    for child in getattr(node, "orelse", []) if is_for_types else ast.iter_child_nodes(node):
        yield from _run_time_nodes(child)


def outline(node: Any) -> Any:
    """The tree as lists. Unlike `ast.dump`, it leaves out the empty parts that each Python version adds or drops."""
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):
        return ["JoinedStr", [part for part in map(outline, node.values) if part != "''"]]
    if isinstance(node, list):
        is_docstring = [isinstance(item, ast.Expr) and isinstance(item.value, ast.Constant) for item in node]
        return [outline(item) for item, skipped in zip(node, is_docstring, strict=True) if not skipped]
    if isinstance(node, ast.AST):
        parts = {name: outline(value) for name, value in ast.iter_fields(node)}
        return [type(node).__name__, {name: part for name, part in parts.items() if part not in (None, [])}]
    return node


def _imported_by(node: ast.AST, package: str) -> Iterator[str]:
    match node:
        case ast.Import():
            yield from (alias.name for alias in node.names)
        case ast.ImportFrom():
            parents = [package.rsplit(".", node.level - 1)[0]] if node.level else []
            origin = ".".join(filter(None, [*parents, node.module]))
            yield from (f"{origin}.{alias.name}" for alias in node.names)
            yield origin
        case ast.Attribute(value=ast.Name(id="corregen")):
            yield f"corregen.{node.attr}"
        case ast.Call(args=[ast.Constant(value=str(name))]) if ast.unparse(node.func).endswith("import_module"):
            yield name
