"""Whether a column of the input says something about its row.

Ids, addresses, times and measurements of the file do not. Any other column does, so that a doubt keeps both rows.
Names are matched in snake_case, a nested field with its record's name before it.
"""

import re

import pandas as pd

from extractors.sources.sample import IMAGE_SUFFIXES, MASK
from extractors.sources.splits import WORDS

_LABEL = re.compile(
    r"(.*_)?(labels?|class(es)?|cls|categor(y|ies)|synset|species)(_(id|idx|index|name|text|key)s?)?|target|wnid"
)
_QUESTION = re.compile(r"(.*_)?(questions?|query|prompt|instruction|hypothesis|choices|options)(_text)?")
_ANSWER = re.compile(r"(.*_)?(answers?|response|completion)(_text)?")
# These are a row's content even where they look like ids, as size_id does.
_CONTENT = re.compile(r"(.*_)?(attribute|brand|colou?r|size|style|tag|target|type|variant|price)s?(_ids?)?")
_ID = re.compile(
    r"(.*_)?(ids?|[ug]?uids?|keys?|idx|index|sku|asin|[apd]?hash|md5|sha_?\d*|checksum|digest|etag)"
    r"|(img|image|photo|sent|coco|row|user|item|product|sample|post)ids?"
    r"|(row|line)(_(number|num|no))?|unnamed_\d+|index_level_\d+|level_0|"
)
_ADDRESS = re.compile(
    r"(.*_)?(ur[li]s?|link|href|src|path|file|file_?name|folder|dir|directory|shard|host|hostname|domain|website)"
    r"|site|source|source_site"
)
_TIME = re.compile(
    r"(.*_)?(date|datetime|timestamp|ts|[mc]time|created|updated|modified|crawled|scraped|fetched|downloaded|uploaded)"
    r"(_(at|on|utc|ms|time))?|.*ed_(at|on)|date_.*|((crawl|scrape|fetch|download|upload|capture|unix)_?)?time"
)
# These measure the file only if their cells are plain numbers. A shoe's width may be "wide", and a rug's "80 cm".
_MEASURE = re.compile(
    r"((meta|metadata|info|json|original|orig|image|img|photo|file|thumb|thumbnail|source)_?)*"
    r"(width|height|w|h|resolution|dimensions|shape|aspect_?ratio|channels|dpi|(mega)?pixels)(_px)?"
    r"|(original_)?(image|img|file)_?size(_(bytes|kb|mb))?|size_(bytes|kb|mb)|((n|num|file)_?)?bytes|content_length"
    r"|jpe?g_quality|sharpness|brightness|(.*_)?similarity(_score)?|(clip|siglip|aesthetics?)(_.*)?"
    r"|p?(unsafe|watermark|nsfw)_(score|prob)|punsafe|pwatermark"
)
_OF_THE_DOWNLOAD = re.compile(r"(.*_)?exif(_.*)?|error_message|http_status|status_code")
# The splits are kept apart anyway. The others are what an export added, if it is clustered again.
_ADDED_BY_US = re.compile(r"split|corregen_.*|pair_trust|cluster|cluster_name")

_ENDINGS = "|".join(sorted(ending[1:] for ending in IMAGE_SUFFIXES))
_ADDRESS_CELL = rf"([a-z][a-z0-9]*://|www\.)\S+|.*\.({_ENDINGS}|html?|tar|parquet)|(part|shard|batch|chunk)[-_ ]?\d+"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME_CELL = (
    r"(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    rf"|([a-z]+, )?(\d\d?[- ]{_MONTH}[- ]|{_MONTH} \d\d?, )\d{{2,4}})(,?[ t_].*\d.*)?"
)
_FORMAT_CELL = rf"(image/|\.)?({_ENDINGS})"
_HASH_CELL = r"[0-9a-f]{16,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_NUMBERS_CELL = "[-+0-9.e \u00a0\u202fx,:()\\[\\]]+(px|[kmg]i?b|bytes)?"
_BYTES_CELL = r"\d{4,}(\.0)?|[0-9.]+ ?(kb|kib|bytes)"
_CODE_CELL = r"[a-z_-]*\d[a-z0-9_-]*"
_SPLIT_CELL = "|".join(WORDS)
_PROSE_CELL = r"(?s)[^\s/\\]+( [^\s/\\]+){2}.*"
# A column is of a kind if this share of its filled cells are.
_MOST = 0.9
_FEWEST_TO_BE_UNIQUE = 10
# Numbers count the rows if their range is under this multiple of the number of rows.
_COUNTER_RANGE = 1.2
# Numbers with this many digits are ids and not amounts.
_ID_DIGITS = 8


def is_label(name: str) -> bool:
    return bool(_LABEL.fullmatch(_snake_case(name)))


def is_question(name: str) -> bool:
    return bool(_QUESTION.fullmatch(_snake_case(name)))


def holds_content(name: str, cells: pd.Series, n_rows: int) -> bool:
    """Whether the column holds content. `cells` is a sample of its `n_rows` cells, as texts. The first rule decides."""
    key = _snake_case(name)
    filled = cells[cells != ""].str.lower()
    if filled.empty:
        return False

    def are_mostly(pattern: str) -> bool:
        return bool(filled.str.fullmatch(pattern).mean() >= _MOST)

    if is_question(name) or _ANSWER.fullmatch(key) or MASK.search(key):
        return True
    if are_mostly(_ADDRESS_CELL) or are_mostly(_TIME_CELL) or are_mostly(_FORMAT_CELL):
        return False
    if is_label(name):
        return True
    if _MEASURE.fullmatch(key) and are_mostly(_NUMBERS_CELL):
        return False
    if key == "size" and are_mostly(_BYTES_CELL) and filled.nunique() > len(filled) / 2:
        return False
    if _CONTENT.fullmatch(key):
        return True
    if _ID.fullmatch(key) or _ADDRESS.fullmatch(key):
        return are_mostly(_PROSE_CELL)  # as the source of a translation is
    if (
        _TIME.fullmatch(key)
        or _OF_THE_DOWNLOAD.fullmatch(key)
        or _ADDED_BY_US.fullmatch(key)
        or are_mostly(_SPLIT_CELL)
    ):
        return False
    if are_mostly(_HASH_CELL):
        return False
    return not (are_mostly(_CODE_CELL) and _are_ids(filled, n_rows))


def _are_ids(codes: pd.Series, n_rows: int) -> bool:
    """Whether the codes are ids: nearly all differ, and plain numbers count the rows or are too long for amounts."""
    if len(codes) < _FEWEST_TO_BE_UNIQUE or codes.nunique() < _MOST * len(codes):
        return False
    numbers = pd.to_numeric(codes, errors="coerce")
    if numbers.isna().any():
        return True
    counts_the_rows = bool(numbers.is_unique and numbers.max() - numbers.min() < _COUNTER_RANGE * n_rows)
    return counts_the_rows or codes.str.len().min() >= _ID_DIGITS


def _snake_case(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return re.sub(r"[\W_]+", "_", spaced).strip("_").lower()
