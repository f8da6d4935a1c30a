"""Texts that say nothing of their image, as their words show."""

import re
from urllib.parse import unquote

from corregen.checks.junk.model_output import model_output_form

# In characters. Longer texts are not looked at.
_LONGEST_PHRASE = 300
_LONGEST_ADDRESS = 3000
_MAX_NOTICE_WORDS = 9
_ADDRESS = re.compile(r"(?:https?://|ftp://|www\.)\S+|data:image/\S+", re.IGNORECASE)
_FILE_NAME = re.compile(r"(\S+(?: \S+){0,7})\.(?:jpe?g|png|gif|webp|avif|bmp|tiff?|svg|heic)(?:\?\S*)?", re.IGNORECASE)
_CAMERAS_NAME = re.compile(
    r"""_?(?:img|dsc[nf]?|dcim|pxl|imgp|gopr|mg)[ _-]?\d[\d _-]*
    | screen\ ?shot[ _-]\d[\d _.:-]*(?:at[\d _.:-]+)?(?:[ap]m)?""",
    re.IGNORECASE | re.VERBOSE,
)
_WORD = re.compile(r"[^\W\d_]+")
# A hash, in which letters and digits take turns.
_CODE = re.compile(
    r"[a-z]*(?:\d+[a-z]+){2,}\d*|(?<![a-z])[a-f\d]{8}(?:-[a-f\d]{4}){3}-[a-f\d]{12}|(?=[a-f]*\d)[a-f\d]{8,}"
)
# A stock phrase has one of the first words, and no word outside the two lists.
_KEY_WORDS = frozenset(
    """image images photo photos picture pictures pic img thumbnail placeholder untitled click enlarge caption
    description preview alt undefined unavailable""".split()
)
_STOCK_WORDS = _KEY_WORDS | frozenset(
    """a an the this that is are was be been has have of for to on in it here there no not none sorry please yet
    available found missing removed deleted provided longer coming soon loading load loaded could cannot may
    currently temporarily default featured stock product item recipe post user profile gallery view see show open zoom
    expand full size larger bigger large version original more text error or and""".split()
)
_FILES_WORDS = _STOCK_WORDS - {"recipe", "post", "gallery"} | frozenset(
    """dsc dscn dscf dcim pxl imgp gopr dji screenshot screen shot whatsapp whats app signal snapshot capture scan
    scanned file copy final edit edited new small medium thumb thumbs scaled resized crop cropped upload
    uploads download unnamed output frame asset assets media attachment index jpg jpeg png gif webp html php foto bild
    imagen main temp""".split()
)
_BARE_NAMES = _KEY_WORDS | set("default download index jpeg jpg not available found png thumb unnamed".split())
# These are verbs only here. A can and a tap are things.
_VERBS = re.compile(r"\bcan(?:.?t| not)\b|\btap (?:here |image |photo )?(?:to|for)\b")
# "A photo of a post" names a thing, and "a picture of a 7" does, where "Picture 7" does not.
_NAMES_A_THING = re.compile(
    r"\b(?:of|an?) (?:(?:an?|the|this) )?(?:(?:large|open|full) )?"
    r"(?:stock|product|item|recipe|post|user|profile|gallery|view|show|text|error|load|zoom)\b(?! (?:photo|image|pic))"
    r"|(?<!\d )\bof (?:an? |the )?\W*\d*$|\bof an? (?:photo|picture|image)"
)
_NO_IMAGE_NOTICE = re.compile(
    r"""(?:\w+,?\ ){0,6}(?:keine?\ (?:bild|foto|abbildung)(?:\ (?:verfügbar|vorhanden))?
    | (?:bild|foto)\ nicht\ (?:verfügbar|vorhanden|gefunden))
    | (?:image|photo|imagen|foto|immagine|imagem)\ (?:no|non|não|in)\ ?dispon\w+
    | (?:pas\ d.|aucune\ |sin\ |sem\ |nessuna\ |geen\ )(?:image|photo|imagen|imagem|foto|immagine|afbeelding)
      (?:\ dispon\w+|\ beschikbaar)?
    | нет\ (?:фото|изображения) | 暂无图片 | 画像なし | 画像はありません""",
    re.VERBOSE,
)
# What a program writes for nothing. Nan is a bread and Na an element.
_NULL_VALUE = re.compile(
    r"(?i:n/a|n\.a\.|#n/a|null|\(null\)|none|nil|unknown|<na>|tbd|\[\]|\{\})|NA|NaN|nan|\\N|[-\u2013\u2014_.?/ ]+"
)


def form_of(text: str) -> str | None:
    """The reason code of the text's form, if it has one. `Boilerplate.reasons` explains them."""
    text = text.strip()
    model_form = model_output_form(text)
    if model_form is not None:
        return model_form
    if not text or len(text) > _LONGEST_ADDRESS:
        return None
    if _CAMERAS_NAME.fullmatch(text):
        return "file_name"
    name = _name_in(text)
    if name is not None:
        return "worded_file_name" if _has_descriptive_word(name) else "file_name"
    return "stock_phrase" if len(text) <= _LONGEST_PHRASE and _is_stock_phrase(text) else None


def _has_descriptive_word(name: str) -> bool:
    camel_case_split = re.sub("(?<=[a-z]{2})(?=[A-Z][a-z]{2})", " ", name)
    words = _WORD.findall(_CODE.sub(" ", camel_case_split.lower()))
    # "Picture frame.jpg" may show one, where "frame_0042.jpg" need not.
    generic_words = _FILES_WORDS if re.search(r"\d", name) else _BARE_NAMES
    return any(word not in generic_words and (len(word) > 2 or not word.isascii()) for word in words)


def _name_in(text: str) -> str | None:
    """The last step of an address or of an image's path. None for any other text."""
    if _ADDRESS.fullmatch(text):
        path = re.sub(r"^data:.*|^(?:\w+://)?[^/]*|[?#].*", "", text, flags=re.IGNORECASE)
        return unquote(path.rstrip("/").rpartition("/")[2])
    match = _FILE_NAME.fullmatch(text) if "." in text else None
    if match is None:
        return None
    return match[1].replace("\\", "/").rpartition("/")[2]


def _is_stock_phrase(text: str) -> bool:
    """Whether it speaks only of images and pages, as "No image available" does. Most of what it knows is English."""
    plain = text.lower().rstrip(".! ")
    if _NULL_VALUE.fullmatch(text):
        return True
    if plain.count(" ") < _MAX_NOTICE_WORDS and _NO_IMAGE_NOTICE.fullmatch(plain):
        return True
    if _KEY_WORDS.isdisjoint(_WORD.findall(plain)):
        return False
    has_only_stock_words = _STOCK_WORDS.issuperset(_WORD.findall(_VERBS.sub(" ", plain)))
    return has_only_stock_words and not _NAMES_A_THING.search(plain)
