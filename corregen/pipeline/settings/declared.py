"""The settings that our methods declare as fields. They are read from the source, since an import would load torch."""

import ast
from functools import cache
from typing import Any, NamedTuple

from corregen import validation
from corregen.home import PACKAGE

# The workflow sets these itself.
_NOT_CONFIGURED = ("n_clusters", "random_state", "device", "precision")


class Declared(NamedTuple):
    default: Any
    type: object
    is_readout_only: bool


def is_ours(estimator: str | None) -> bool:
    return str(estimator).startswith("corregen.")


@cache
def declared_settings(estimator: str | None) -> dict[str, Declared]:
    """Those of `module:Class` and its bases. A class of the user's lists its settings in the catalogue instead."""
    module, _, name = str(estimator).partition(":")
    path = PACKAGE.parent.joinpath(*module.split(".")).with_suffix(".py")
    if not is_ours(estimator) or not path.is_file():
        return {}
    body = ast.parse(path.read_bytes()).body
    homes = {alias.name: node.module for node in body if isinstance(node, ast.ImportFrom) for alias in node.names}
    found: dict[str, Declared] = {}
    for kind in (node for node in body if isinstance(node, ast.ClassDef) and node.name == name):
        for base in map(ast.unparse, reversed(kind.bases)):
            found |= declared_settings(f"{homes.get(base, module)}:{base}")
        for field in kind.body:
            if isinstance(field, ast.AnnAssign) and field.value and "ClassVar" not in ast.unparse(field.annotation):
                found[ast.unparse(field.target)] = _declared(field.annotation, field.value)
    return {key: setting for key, setting in found.items() if key not in _NOT_CONFIGURED}


def _declared(annotation: ast.expr, value: ast.expr) -> Declared:
    default, written = ast.literal_eval(value), ast.unparse(annotation)
    type_name = written.removeprefix("ReadoutOnly[").removesuffix("]")
    as_in_yaml = list(default) if isinstance(default, tuple) else default
    return Declared(as_in_yaml, getattr(validation, type_name, None), written.startswith("ReadoutOnly["))
