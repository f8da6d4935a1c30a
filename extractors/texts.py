"""Turn crawled text into the text that a person reads."""

import html
import io
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import ftfy
import numpy as np

from extractors.base import Extractor
from extractors.errors import OTHER_ENCODING, BeyondLimitError, UnreadableError, unreadable_file

MAX_CHARACTERS = 1_000_000
TEXT_MEASURES = np.dtype([("tokens", "<u4")])

_ESCAPED_BYTES = re.compile(r"(?:\\x[0-9a-fA-F]{2})+")
_ESCAPED_CHARACTER = re.compile(r"\\u([0-9a-fA-F]{4})")
EMPTY_TEXT = "text is empty"
TOO_LONG = f"text has over {MAX_CHARACTERS:,} characters"


def clean(text: str) -> str:
    """Undo literal `\\xe2\\x80\\x93` and `\\u00e8` escapes, HTML entities and mojibake, and collapse white space."""
    text = _ESCAPED_BYTES.sub(lambda run: bytes.fromhex(run[0].replace("\\x", "")).decode("latin-1"), text)
    text = _ESCAPED_CHARACTER.sub(lambda escape: chr(int(escape[1], 16)), text)  # ftfy joins surrogate pairs
    with suppress(ValueError):  # a numbered entity with thousands of digits
        text = html.unescape(text)
    return " ".join(ftfy.fix_text(text, uncurl_quotes=False).split())


def phrase_pattern(phrases: Iterable[str]) -> re.Pattern[str]:
    """Matches any phrase as whole words, in any case, singular or plural, however its words are joined."""
    longest_first = sorted(phrases, key=len)[::-1]
    stems = (re.split(r"[\s_-]+", phrase.strip().removesuffix("s")) for phrase in longest_first)
    choices = "|".join(r"[\s_-]*".join(map(re.escape, words)) for words in stems)
    return re.compile(rf"(?<![^\W_])(?:{choices})(?:e?s)?(?![^\W_])", re.IGNORECASE)


def usable_text(raw: str) -> str:
    if len(raw) > MAX_CHARACTERS:
        raise BeyondLimitError(TOO_LONG)
    text = clean(raw)
    if not text:
        raise UnreadableError(EMPTY_TEXT)
    return text


def read_text_file(file: BinaryIO, encoding: str) -> str:
    try:
        with io.TextIOWrapper(file, encoding) as text:
            return text.read(MAX_CHARACTERS + 1)
    except UnicodeError:
        raise UnreadableError(OTHER_ENCODING) from None


def read_text(item: str | Path | None) -> str:
    """The text as it was written, of a `str` or of a file in UTF-8."""
    if not isinstance(item, Path):
        return item or ""
    try:
        return read_text_file(item.open("rb"), "utf-8-sig")
    except OSError as error:
        raise unreadable_file("text", error) from error


class TextExtractor(Extractor):
    """An item is a `str` of text, or the `Path` of a text file in UTF-8."""

    masked_phrases: Sequence[str] = ()

    def prepare(self, item: str | Path | None) -> str:
        text = usable_text(read_text(item))
        if not self.masked_phrases:
            return text
        return " ".join(self._mask.sub(" ", text).split())

    @cached_property
    def _mask(self) -> re.Pattern[str]:
        return phrase_pattern(self.masked_phrases)
