"""The user's own values, in the formats that have fewer types than hers."""

import base64
import datetime
import json
import math
from typing import Any

import numpy as np


def as_json(value: Any) -> Any:
    """JSON has no bytes, dates or NaN."""
    match value:
        case None | bool() | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else None
        case bytes():
            return base64.b64encode(value).decode()
        case dict():
            return {str(key): as_json(item) for key, item in value.items()}
        case list() | tuple():
            return list(map(as_json, value))
        case np.ndarray() | np.generic():
            return as_json(value.tolist())
        case datetime.date() | datetime.time():
            return value.isoformat()
    return str(value)


def as_csv(value: Any) -> str:
    plain = as_json(value)
    if isinstance(plain, list | dict):
        return json.dumps(plain, ensure_ascii=False)
    return "" if plain is None else str(plain)


def holds_bytes(value: Any) -> bool:
    """Whether it is a picture itself, as img2dataset and Hugging Face store one."""
    return isinstance(value.get("bytes") if isinstance(value, dict) else value, bytes)
