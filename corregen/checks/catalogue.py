"""Build the checks that the config's `checks` section names."""

import inspect
import re
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import yaml
from pydantic import ValidationError

from corregen.checks.base import Check
from corregen.errors import InputError, unknown_name
from corregen.home import HOME

Entries = Mapping[str, Mapping[str, Any]]
"""By a check's name: its class as `check`, perhaps `before_fit` and `enabled`, and any thresholds that are changed."""

_ENTRY_KEYS = ("check", "before_fit", "enabled")
# Names become columns, which a `where` condition must be able to spell.
_NAME = re.compile(r"[a-z][a-z0-9_]*")


def shipped_entries() -> Entries:
    return dict(yaml.safe_load((HOME / "config" / "checks.yaml").read_bytes())["checks"])


def build(name: str, entry: Mapping[str, Any]) -> Check:
    place = f"config checks.{name}"
    check_class = _check_class(place, entry["check"])
    thresholds = {key: value for key, value in entry.items() if key not in _ENTRY_KEYS}
    known = check_class.model_fields.keys() - {"name"}
    unknown = sorted(thresholds.keys() - known)
    if unknown:
        raise InputError(f"{place}: {unknown_name('setting', unknown[0], [*known, *_ENTRY_KEYS])}")
    try:
        check = check_class(name=name, **thresholds)
    except ValidationError as error:
        first = error.errors()[0]
        setting = ".".join(map(str, first["loc"]))
        if first["type"] == "missing":
            raise InputError(f"{place}.{setting}: must be given") from None
        raise InputError(f"{place}.{setting}: {first['msg'].removeprefix('Input ')}, not {first['input']!r}") from None

    reasons = check.reasons_by_code()
    if not reasons:
        raise InputError(f"{place}: {entry['check']} must give its reason codes and their sentences as reasons")
    words = [name, *reasons, *(reason.issue for reason in reasons.values())]
    misspelt = [word for word in words if not _NAME.fullmatch(word)]
    if misspelt:
        raise InputError(f"{place}: write '{misspelt[0]}' in small letters, digits and _, starting with a letter")
    return check


def _check_class(place: str, reference: str) -> type[Check]:
    module_name, class_name = reference.split(":")
    try:
        module = import_module(module_name)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{place}: cannot find the module '{error.name}'; install it, or run from the folder that holds it"
        ) from None
    check_class = getattr(module, class_name, None)
    if not (isinstance(check_class, type) and issubclass(check_class, Check)):
        raise InputError(f"{place}: the module {module_name} has no class {class_name} built on corregen.Check")
    if inspect.isabstract(check_class):
        raise InputError(f"{place}: {reference} must define judge")
    return check_class
