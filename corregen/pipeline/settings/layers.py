"""Read one layer of the config from YAML, and merge several."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from corregen.errors import InputError

Layer = Mapping[str, Any]

# By catalogue, the key that says what kind of thing an entry is.
# `like` passes on the settings of the methods in its own way.
_NOT_OF_THE_DATA = ("display_name", "epochs", "settings")
_KIND_KEYS = {"datasets": "source", "extractors": "family", "method_catalogue": "estimator"}


class FileLayer(dict[str, Any]):
    """A layer that knows where it came from, so that an error can say so."""

    def __init__(self, path: Path, content: Layer) -> None:
        super().__init__(content)
        self.path = path


def read_layer(path: Path) -> FileLayer:
    return parse_layer(path, path.read_bytes())


@cache
def parse_layer(path: Path, text: bytes) -> FileLayer:
    try:
        loader = yaml.SafeLoader(text)
        root = loader.get_single_node()
        _refuse_repeated_keys(path, root)
        content = loader.construct_document(root) if root else None
    except yaml.reader.ReaderError as error:
        raise InputError(f"{path}, byte {error.position}: not text in UTF-8; save it in that encoding") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if content and not isinstance(content, dict):
        raise InputError(f"{path} must hold `key: value` lines")
    return FileLayer(path, content or {})


def _refuse_repeated_keys(path: Path, node: yaml.Node | None) -> None:
    """YAML keeps the last, so a setting added above its commented default would be lost."""
    if not isinstance(node, yaml.MappingNode):
        return
    first_lines: dict[str, int] = {}
    for key, value in node.value:
        name = str(key.value)
        line = key.start_mark.line + 1
        if name in first_lines:
            raise InputError(f"{path}, lines {first_lines[name]} and {line}: '{name}' is set twice; keep one")
        first_lines[name] = line
        _refuse_repeated_keys(path, value)


def merged(layers: Sequence[Layer]) -> dict[str, Any]:
    """Mappings merge key by key, and any other value replaces the one before it."""
    result: dict[str, Any] = {}
    for layer in layers:
        _merge_into(result, _plain(layer))
    return result


def with_inherited_data(config: dict[str, Any]) -> dict[str, Any]:
    """A data set that is `like` another, and has no files of its own, is that one with some keys changed."""
    datasets = config.get("datasets")
    if not isinstance(datasets, dict):
        return config

    def completed(name: str, visited: set[str]) -> Any:
        entry = datasets[name]
        if not isinstance(entry, dict) or "path" in entry or "source" in entry:
            return entry
        base_name = str(entry.get("like"))
        if base_name not in datasets or base_name in visited:
            return entry
        base = completed(base_name, visited | {name})
        if not isinstance(base, dict):
            return entry
        return {key: value for key, value in base.items() if key not in _NOT_OF_THE_DATA} | entry

    return config | {"datasets": {name: completed(name, {name}) for name in datasets}}


def _plain(value: Any) -> Any:
    """A copy, with text for keys and for dates."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value if isinstance(value, int | float | None) else str(value)


def _merge_into(old: dict[str, Any], new: Layer, section: str = "") -> None:
    for key, value in new.items():
        old_value = old.get(key)
        is_empty_heading = value is None and isinstance(old_value, dict) and key != "download"
        if is_empty_heading:
            continue
        if not isinstance(value, dict) or not isinstance(old_value, dict) or _starts_afresh(section, old_value, value):
            old[key] = value
            continue
        if section == "datasets" and "path" in value and value["path"] != old_value.get("path"):
            old_value.pop("download", None)  # a mistyped path must not start a download
        _merge_into(old_value, value, key)


def _starts_afresh(section: str, old_entry: Layer, new_entry: Layer) -> bool:
    """A catalogue entry that says what kind of thing it is inherits nothing from the one that it replaces."""
    turns_class_into_variant = section == "method_catalogue" and "like" in new_entry and "estimator" in old_entry
    return _KIND_KEYS.get(section) in new_entry or turns_class_into_variant
