"""What one Python file does and what it imports, read from its syntax tree. Every run reads hundreds of files so."""

import ast
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from corregen.errors import InputError
from corregen.io.digests import digest

_SPEAKS = re.compile(r"print|say|warnings\.warn|_?(log|LOG|logger|logging)\.(debug|info|warning)")
# Only a file with one of these can reach a module other than by an import statement.
_IMPORTS_IN_EXPRESSIONS = re.compile(rb"import_module|(?<!from )\bcorregen\b")
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
_NO_PART: tuple[Any, ...] = (None, [])


class SourceFile(NamedTuple):
    logic: str
    """A digest of the code without its comments, layout and messages."""
    messages: str
    """A digest of what it prints, logs and raises."""
    imports: list[str]


@cache
def read_source(path: Path, module: str) -> SourceFile:
    source = path.read_bytes()
    try:
        tree = ast.parse(source, path)
    except SyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.msg}") from error
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    nodes = list(_run_time_statements(tree))
    if _IMPORTS_IN_EXPRESSIONS.search(source):
        nodes += [node for node in ast.walk(tree) if isinstance(node, ast.Attribute | ast.Call)]
    imports = [name for node in nodes for name in _imported_by(node, package)]
    messages = _remove_messages(tree)
    return SourceFile(digest(outline(tree)), digest(outline(messages)), imports)


def outline(node: Any) -> Any:
    """The tree as lists. Unlike `ast.dump`, it leaves out the empty parts that each Python version adds or drops."""
    kind = type(node)
    if kind is list:
        return [outline(item) for item in node if not (type(item) is ast.Expr and type(item.value) is ast.Constant)]
    if kind is ast.Constant:
        return ascii(node.value)
    if kind is ast.JoinedStr:
        return ["JoinedStr", [part for part in map(outline, node.values) if part != "''"]]
    if not isinstance(node, ast.AST):
        return node
    parts = {}
    for name in node._fields:
        part = outline(getattr(node, name, None))
        if part not in _NO_PART:
            parts[name] = part
    return [kind.__name__, parts]


def _run_time_statements(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    is_for_types = isinstance(node, ast.If) and ast.unparse(node.test) in ("TYPE_CHECKING", "typing.TYPE_CHECKING")
    for block in ["orelse"] if is_for_types else _BLOCKS:
        for statement in getattr(node, block, ()):
            yield from _run_time_statements(statement)


def _remove_messages(tree: ast.AST) -> list[ast.AST]:
    """Take what is printed or logged, and the text of what is raised, out of the tree. Every other string stays."""
    messages: list[ast.AST] = []
    for statement in list(_run_time_statements(tree)):
        if isinstance(statement, ast.Raise) and isinstance(statement.exc, ast.Call):
            messages.append(statement.exc)
            statement.exc = statement.exc.func
        elif isinstance(statement, ast.Expr) and _is_message(statement.value):
            messages.append(statement.value)
            statement.value = ast.Constant("")  # which `outline` drops, as it does a docstring
    return messages


def _is_message(node: ast.expr) -> bool:
    return isinstance(node, ast.Call) and bool(_SPEAKS.fullmatch(ast.unparse(node.func)))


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
