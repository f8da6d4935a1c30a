"""Texts that say nothing of a picture, known by their form alone."""

import re

_LONGEST = 300
_FILE_NAME = re.compile(
    r"""(?:https?://|ftp://|www\.|data:image/)\S+
    | \S+(?:\ \S+){0,5}\.(?:jpe?g|png|gif|webp|avif|bmp|tiff?|svg|heic)(?:\?\S*)?
    | _?(?:img|dsc[nf]?|dcim|pxl|imgp|gopr|mg)[ _-]?\d[\d _-]*
    | screen\ ?shot[ _-]\d[\d _.:-]*(?:at[\d _.:-]+)?(?:[ap]m)?
    """,
    re.IGNORECASE | re.VERBOSE,
)
_WORD = re.compile(r"[^\W\d_]+")
# A stock phrase has one of the first words, and no word outside the two lists.
_OF_PICTURES = "image images photo photos picture pictures pic img thumbnail placeholder untitled click enlarge caption"
_OF_PICTURES += " description preview alt undefined unavailable"
_OF_PAGES = """a an the this that is are was be been has have of for to on in it here there no not none sorry please yet
    available found missing removed deleted provided longer coming soon loading load loaded could cannot can t may
    currently temporarily default featured stock product item recipe post user profile gallery view see show open zoom
    expand full size larger bigger large version original more text error tap or and"""
_KEY_WORDS = frozenset(_OF_PICTURES.split())
_STOCK_WORDS = _KEY_WORDS | frozenset(_OF_PAGES.split())


def is_file_name(text: str) -> bool:
    """Whether the whole text is an address, a picture's file name or a camera's name for one."""
    return len(text) <= 10 * _LONGEST and _FILE_NAME.fullmatch(text.strip()) is not None


def is_stock_phrase(text: str) -> bool:
    """Whether the text speaks only of pictures and pages, as "No image available" does. It knows only English."""
    if len(text) > _LONGEST:
        return False
    words = _WORD.findall(text.lower())
    # "A picture of a 7" describes something, where "Picture 7" does not.
    if words[-1:] in (["of"], ["a"], ["an"], ["the"]) and words[0] in ("a", "an", "the", "this"):
        return False
    return _STOCK_WORDS.issuperset(words) and not _KEY_WORDS.isdisjoint(words)
