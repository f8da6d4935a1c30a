"""The types that the config's keys are made of, and what is said when a value does not fit."""

import codecs
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from corregen.errors import InputError, unknown_name

NAME_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.-]*"
IMPORT_PATTERN = r"^\w[\w.]*:\w+$"
"""module:name"""


class Section(BaseModel):
    """A mapping in the config. It refuses an unknown key, and suggests the nearest."""

    model_config = ConfigDict(coerce_numbers_to_str=True, validate_default=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            refuse_unknown("key", given, cls.model_fields)
        return given


_SomeSection = TypeVar("_SomeSection", bound=Section)


def refuse_unknown(kind: str, names: Collection[str], known: Collection[str]) -> None:
    unknown = [name for name in names if name not in known]
    if unknown:
        raise unknown_name(kind, unknown[0], known)


def as_list(value: Any) -> Any:
    """`seeds: 3` means `seeds: [3]`."""
    return value if isinstance(value, list) else [value]


def typed(value: Any) -> Any:
    """YAML reads 2e-3 as text, and Snakemake reads everything nested in --config as text."""
    if isinstance(value, list):
        return [typed(item) for item in value]
    if not isinstance(value, str):
        return value
    for parse in (int, float):
        with suppress(ValueError):
            return parse(value)
    return {"true": True, "false": False}.get(value.lower(), value)


def unless_null(value: Any) -> Any:
    """Snakemake's --config gives null as a text."""
    return None if value == "null" else value


def null_means(default: Any) -> BeforeValidator:
    return BeforeValidator(lambda value: unless_null(value) or default)


def function_name(kind: str, shipped: Collection[str]) -> AfterValidator:
    """One of the `shipped` names, or a user's function as module:function."""

    def checked(name: str) -> str:
        if name not in shipped and not re.fullmatch(IMPORT_PATTERN, name):
            raise ValueError(f"{unknown_name(kind, name, shipped)} (give your own as module:function)")
        return name

    return AfterValidator(checked)


def _canonical_encoding(name: str) -> str:
    try:
        "".encode(name)  # refuses codecs such as hex too
        canonical = codecs.lookup(name).name
    except LookupError:
        raise ValueError(f"unknown encoding '{name}'; try utf-8, cp1252 or utf-16") from None
    return "utf-8-sig" if canonical == "utf-8" else canonical


Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$")]
Count = Annotated[int, Field(ge=1)]
Rate = Annotated[float, Field(ge=0, le=1)]
Encoding = Annotated[str, AfterValidator(_canonical_encoding)]
Settings = dict[str, Annotated[Any, BeforeValidator(typed)]]
OneOrMore = BeforeValidator(as_list)


def validated(section: type[_SomeSection], values: Mapping[str, Any]) -> _SomeSection:
    """The first fault is raised as one line that names its key."""
    try:
        return section.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(str(part) for part in fault["loc"] if part != "[key]")
        subject = f"config {place}" if place else "config"
        raise InputError(f"{subject}: {problem_of(fault)}") from None


def problem_of(error: ErrorDetails) -> str:
    if error["type"] == "value_error":
        return str(error["ctx"]["error"])
    if error["type"] == "missing":
        return "must be given"
    if error["type"] in ("model_type", "dict_type"):
        return f"should be a mapping, {{key: value}}, not {error['input']!r}"
    return f"{error['msg'].removeprefix('Input ')}, not {error['input']!r}"
