"""A corrected value, which comes as a text, in the type that its column has."""

import datetime
import json
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow

_TRUTHS = {"true": True, "false": False}


def class_label_names(schema: "pyarrow.Schema | None", column: str) -> list[str]:
    """The names of the column's classes, if it is a Hugging Face `ClassLabel`."""
    metadata = schema.metadata if schema is not None else None
    if not metadata or b"huggingface" not in metadata:
        return []
    feature = json.loads(metadata[b"huggingface"]).get("info", {}).get("features", {}).get(column)
    is_class_label = isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    return list(feature.get("names", [])) if is_class_label else []


def like(example: Any, text: str) -> Any:
    """The text as a value of the example's type. Raises ValueError if it is none."""
    match example:
        case bool():
            if text.lower() not in _TRUTHS:
                raise ValueError("it holds true or false")
            return _TRUTHS[text.lower()]
        case int() | float():
            try:
                return type(example)(text)
            except ValueError:
                raise ValueError(f"it holds {'whole ' if isinstance(example, int) else ''}numbers") from None
        case datetime.date() | datetime.time():
            return type(example).fromisoformat(text)
        case bytes():
            return text.encode()
        case list():
            return [like(example[0], item.strip()) for item in text.split(",")]
        case str() | None:
            return text
    raise ValueError("only values that it already has can be written")
