"""Guess the language of a text, with Chromium's Compact Language Detector 2."""

import re
from collections.abc import Iterable

import pycld2

from corregen.trust.texts.words import HAN

ENGLISH = "en"
_MAX_CHARACTERS = 1000
# The detector refuses control characters and noncharacters.
_REFUSED = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef\ufffe\uffff\U00010000-\U0010ffff]")
_KANA = re.compile(r"[\u3040-\u30ff]")
_HAN = re.compile(f"[{HAN}]")
# Its own codes, by those of ISO 639. It takes English titles for Scots more often than it meets Scots.
_CODES = {"zh-Hant": "zh", "iw": "he", "jw": "jv", "sr-ME": "sr", "sco": "en", "un": ""}


def language_of(text: str) -> str:
    """An ISO 639 code, or "" for a text without words. For a title of a few words it is only a guess."""
    text = _REFUSED.sub(" ", text[:_MAX_CHARACTERS])
    _, _, candidates = pycld2.detect(text, isPlainText=True, bestEffort=True)
    code = candidates[0][1]
    if code == "ja" and _HAN.search(text) and not _KANA.search(text):
        return "zh"
    # A script that several languages share, of which it knows none.
    return "" if code.startswith("xx") else _CODES.get(code, code)


def languages_of(texts: Iterable[str]) -> list[str]:
    return [language_of(text) for text in texts]


def language_name(code: str) -> str:
    """In English, such as "Hindi"."""
    names = {_CODES.get(its_code, its_code): name for name, its_code in reversed(pycld2.LANGUAGES)}
    names |= {"": "an unknown language", ENGLISH: "English", "zh": "Chinese"}
    return names.get(code, code).replace("_", " ").title() if code else names[code]
