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
    imported_from = {
        alias.name: node.module for node in body if isinstance(node, ast.ImportFrom) for alias in node.names
    }
    classes = {node.name: node for node in body if isinstance(node, ast.ClassDef)}
    if name not in classes:
        return {}
    settings: dict[str, Declared] = {}
    for base in map(ast.unparse, reversed(classes[name].bases)):
        settings |= declared_settings(f"{imported_from.get(base, module)}:{base}")
    for field in classes[name].body:
        if isinstance(field, ast.AnnAssign) and field.value and "ClassVar" not in ast.unparse(field.annotation):
            settings[ast.unparse(field.target)] = _declared(field.annotation, field.value)
    return {key: setting for key, setting in settings.items() if key not in _NOT_CONFIGURED}


def _declared(annotation: ast.expr, value: ast.expr) -> Declared:
    default = ast.literal_eval(value)
    if isinstance(default, tuple):
        default = list(default)  # as YAML would give it
    written = ast.unparse(annotation)
    type_name = written.removeprefix("ReadoutOnly[").removesuffix("]")
    return Declared(default, getattr(validation, type_name, None), is_readout_only=written.startswith("ReadoutOnly["))
