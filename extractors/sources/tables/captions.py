"""The texts in a table's cell: one text, a list of captions, a list of words, or a chat."""

import ast
import json
import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import compress
from typing import Any

from extractors.sources.records import as_text, check_depth

_STRING = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
# As Python and NumPy print a list of texts. NumPy leaves out the commas, so Python would read one text.
_PRINTED_TEXTS = re.compile(rf"\[\s*(?:{_STRING}[,\s]*)*+\]", re.DOTALL)
_LONGEST_PRINTED = 1_000_000
_IMAGE_MARK = re.compile(r"<image>|(?:Picture \d+: )?<img>[^<]*</img>")
_ANSWERERS = ("gpt", "assistant", "model")
_CAPTION_KEYS = ("raw", "caption", "text")


def parsed(cell: Any) -> Any:
    """The list that a CSV file holds as text, as JSON or as Python prints it. Any other cell stays as it is."""
    if not isinstance(cell, str):
        return cell
    text = cell.strip()
    if not text.startswith("[") or len(text) > _LONGEST_PRINTED:
        return cell
    with suppress(ValueError, RecursionError):
        return check_depth(json.loads(text))
    with suppress(ValueError, SyntaxError, RecursionError, MemoryError, TypeError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of unknown escapes
        if _PRINTED_TEXTS.fullmatch(text):
            return [ast.literal_eval(item) for item in re.findall(_STRING, text, re.DOTALL)]
        if text.startswith("[{"):
            value = check_depth(ast.literal_eval(text))
            if isinstance(value, list):
                return value
    return cell


def is_chat(cell: Any) -> bool:
    return isinstance(cell, list) and bool(cell) and all(isinstance(turn, dict) and _speaker(turn) for turn in cell)


def texts_in(cell: Any) -> list[str] | None:
    """The cell's texts, or None if it holds something else. A chat's answers are one text."""
    if is_chat(cell):
        answers = (_turn_text(turn) for turn in cell if _speaker(turn) in _ANSWERERS)
        return [" ".join(filter(None, answers))]
    items = [_caption(item) for item in (cell if isinstance(cell, list) else [cell])]
    return None if any(isinstance(item, list | dict) for item in items) else list(map(as_text, items))


def questions_in(chat: list[dict[str, Any]]) -> list[str]:
    """The texts of all the chat's turns but the answers."""
    return [_turn_text(turn) for turn in chat if _speaker(turn) not in _ANSWERERS]


def with_text(cell: Any, text: str) -> Any:
    """The cell with its text replaced. A chat keeps its turns up to the first answer, which becomes the text."""
    if isinstance(cell, dict):
        key = next((key for key in _CAPTION_KEYS if key in cell), "text")
        changed = cell | {key: text}
        if "tokens" in cell:
            changed["tokens"] = tokens_of(text)
        return changed
    turns = parsed(cell)
    if is_chat(turns):
        return _in_form_of(cell, _with_answer(turns, text))
    if isinstance(cell, list):
        return [with_text(cell[0], text)] if cell else [text]
    return text


def _with_answer(turns: list[dict[str, Any]], text: str) -> list[dict[str, Any]]:
    position = next(position for position, turn in enumerate(turns) if _speaker(turn) in _ANSWERERS)
    answer = turns[position]
    key = "value" if "value" in answer else "content"
    content = [{"type": "text", "text": text}] if isinstance(answer.get(key), list) else text
    return [*turns[:position], answer | {key: content}]


def with_items(cell: Any, stays: Sequence[bool], texts: Mapping[int, str]) -> Any:
    """A cell's list, less the items that do not stay, and with some new texts."""
    items = (with_text(item, texts[index]) if index in texts else item for index, item in enumerate(parsed(cell)))
    return _in_form_of(cell, list(compress(items, stays)))


def tokens_of(text: str) -> list[str]:
    """The text's words, as Karpathy's files list them."""
    return re.findall(r"\w+", text.lower())


def _in_form_of(cell: Any, items: list[Any]) -> Any:
    """The items as JSON text if the cell held its list as text, and else as a list."""
    return json.dumps(items, ensure_ascii=False) if isinstance(cell, str) else items


def is_prose(text: str) -> bool:
    """Whether the text has several words, or is in a script that is written without spaces."""
    # Only the start, since the search is quadratic in a long word, such as an image in base64.
    return bool(re.search(r"[^\W\d_]\S*\s+\S*[^\W\d_]|[\u0e00-\u0eff\u3040-\u9fff]", text[:100]))


def _caption(item: Any) -> Any:
    return next((item[key] for key in _CAPTION_KEYS if key in item), item) if isinstance(item, dict) else item


def _speaker(turn: dict[str, Any]) -> str:
    return as_text(turn.get("from") or turn.get("role")).lower()


def _turn_text(turn: dict[str, Any]) -> str:
    content = turn.get("value", turn.get("content"))
    parts = map(_caption, content if isinstance(content, list) else [content])
    text = " ".join(part for part in parts if isinstance(part, str))
    return _IMAGE_MARK.sub("", text).strip()
