"""The splits that the names of folders and shards stand for."""

import re
from collections.abc import Iterable
from pathlib import PurePath, PurePosixPath

KINDS = {
    "train": ("training", "train"),
    "validation": ("validation", "valid", "val", "dev"),
    "test": ("testing", "test", "evaluation", "eval"),
}
"""The words that Hugging Face takes for each of its three splits."""
WORDS = [word for words in KINDS.values() for word in words]

_WORD = re.compile(rf"(?<![a-z])(?:{'|'.join(WORDS)})(?![a-z])", re.IGNORECASE)
# Not any name with such a word, since bullet_train and test_tube are classes.
_FOLDER = re.compile(rf"(?:\w+=)?({'|'.join(WORDS)})[-_ ]?(?:\d*|set|split|data|images)", re.IGNORECASE)
_NUMBERED_SHARD = re.compile(r"(\w+)-\d{5}-of-\d{5}")


def splits_of(names: Iterable[str | PurePath], are_shards: bool = False) -> list[str | None]:
    """The split that each path names, or None."""
    found = [_split_of(PurePosixPath(name), are_shards) for name in names]
    distinct = set(found)
    # A lone folder called train, among others that are no splits, is a class.
    is_class = not are_shards and None in distinct and len(distinct) < 3
    # Shards may all be called part or data.
    is_common_prefix = len(distinct) == 1 and found[0] not in WORDS
    if is_class or is_common_prefix:
        return [None] * len(found)
    return found


def _split_of(path: PurePosixPath, is_shard: bool) -> str | None:
    for folder in path.parts[:-1]:
        if match := _FOLDER.fullmatch(folder):
            return match[1].lower()
    if not is_shard:
        return None
    if match := _NUMBERED_SHARD.match(path.name):
        return match[1]
    if match := _WORD.search(path.name):
        return match[0].lower()
    return None


def is_split_folder(name: str) -> bool:
    return bool(_FOLDER.fullmatch(name))


def without_split_words(name: str) -> str:
    """train_captions becomes captions."""
    return _WORD.sub("", name).strip("-_ .")


def without_splits(name: str | PurePath) -> PurePosixPath:
    """The path with its split words replaced, so that no reader finds its old split. Distinct paths stay distinct."""
    path = PurePosixPath(name)
    is_shard = path.suffix.lower() in (".tar", ".parquet")
    parts = list(path.parts)
    for index, part in enumerate(path.parts):
        is_shard_name = is_shard and index == len(parts) - 1
        if is_shard_name or _FOLDER.fullmatch(part):
            parts[index] = _WORD.sub(lambda word: f"part{WORDS.index(word[0].lower())}", part)
    return PurePosixPath(*parts)
