"""A digest of what some code does. Comments, messages, layout, the Python version and its folder do not count."""

import sys
import sysconfig
from functools import cache
from importlib.util import decode_source, find_spec
from itertools import accumulate
from pathlib import Path

from corregen import _HOMES
from corregen.errors import InputError
from corregen.home import PACKAGE
from corregen.io.digests import digest
from corregen.pipeline.planning.keys.source_file import read_source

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
    files = _files_reached(modules, _OWN_PACKAGES, Path.cwd())
    return {module: decode_source(path.read_bytes()) for module, path in sorted(files.items())}


@cache
def _code_digest(modules: tuple[str, ...], without: tuple[str, ...], with_wording: bool, working_folder: Path) -> str:
    digests = {}
    for module, path in _files_reached(modules, without, working_folder).items():
        source = read_source(path, module)
        digests[module] = [source.logic, source.messages] if with_wording else source.logic
    return digest(digests)


def _files_reached(modules: tuple[str, ...], without: tuple[str, ...], working_folder: Path) -> dict[str, Path]:
    followed_packages = {*_OWN_PACKAGES, *(module.partition(".")[0] for module in modules)}
    skipped_prefixes = tuple(f"{module}." for module in without)
    files: dict[str, Path] = {}
    pending = [(module, working_folder) for module in modules]
    while pending:
        module, importers_folder = pending.pop()
        module = _PUBLIC.get(module, module)
        if module in files or module in _OWN_PACKAGES or f"{module}.".startswith(skipped_prefixes):
            continue
        is_ours = module.partition(".")[0] in _OWN_PACKAGES
        path = _our_source(module) if is_ours else _source_of(module, working_folder, importers_folder)
        if path is None and module in modules:
            raise InputError(f"cannot find the module '{module}'; install it, or run from the folder that holds it")
        if path is not None and (module.partition(".")[0] in followed_packages or not _is_library(path)):
            files[module] = path
            imports = read_source(path, module).imports
            if is_ours:  # whatever else it imports is a library, which need not be looked for
                imports = [name for name in imports if name.partition(".")[0] in _OWN_PACKAGES]
            # Importing a module runs its packages first.
            packages = accumulate(module.split("."), lambda above, name: f"{above}.{name}")
            folder = path.parent
            pending += [(name, folder) for name in (*imports, *packages)]
    return files


def _source_of(module: str, *other_folders: Path) -> Path | None:
    """Found as Python would find it, but without importing, which could load torch."""
    roots = [*_installed_in(module.partition(".")[0]), *other_folders]
    return next(filter(None, (_file_in(module, root) for root in roots)), None)


@cache
def _our_source(module: str) -> Path | None:
    return _file_in(module, PACKAGE.parent)


def _file_in(module: str, root: Path) -> Path | None:
    stem = root.joinpath(*module.split("."))
    return next(filter(Path.is_file, [stem / "__init__.py", stem.with_suffix(".py")]), None)


@cache
def _installed_in(package: str) -> list[Path]:
    found = find_spec(package) if package not in ("", "__main__") else None
    if found is None:
        return []
    return [Path(place).parent for place in found.submodule_search_locations or [str(found.origin)]]


@cache
def _is_library(path: Path) -> bool:
    is_standard = path.is_relative_to(sysconfig.get_path("stdlib", vars={"installed_base": sys.base_prefix}))
    return is_standard or "site-packages" in path.parts or "dist-packages" in path.parts
