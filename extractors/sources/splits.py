"""The splits that the names of folders and shards stand for."""

import re
from collections.abc import Iterable
from pathlib import PurePath, PurePosixPath

KINDS = {"train": ("training", "train"), "validation": ("validation", "valid", "val", "dev")}
KINDS |= {"test": ("testing", "test", "evaluation", "eval")}
"""The words that Hugging Face takes for each of its three splits."""
WORDS = [word for words in KINDS.values() for word in words]

_WORD = re.compile(rf"(?<![a-z])(?:{'|'.join(WORDS)})(?![a-z])", re.IGNORECASE)
# Not any name with such a word, since bullet_train and test_tube are classes.
_FOLDER = re.compile(rf"(?:\w+=)?({'|'.join(WORDS)})[-_ ]?(?:\d*|set|split|data|images)", re.IGNORECASE)
_NUMBERED_SHARD = re.compile(r"(\w+)-\d{5}-of-\d{5}")


def splits_of(names: Iterable[str | PurePath], are_shards: bool = False) -> list[str | None]:
    found = [_split_of(PurePosixPath(name), are_shards) for name in names]
    # A lone folder called train, among others that are no splits, is a class. Shards may all be called part or data.
    is_class = not are_shards and None in found and len(set(found)) < 3
    return [None] * len(found) if is_class or (len(set(found)) == 1 and found[0] not in WORDS) else found


def _split_of(path: PurePosixPath, is_shard: bool) -> str | None:
    if folder := next(filter(None, map(_FOLDER.fullmatch, path.parts[:-1])), None):
        return folder[1].lower()
    if is_shard and (numbered := _NUMBERED_SHARD.match(path.name)):
        return numbered[1]
    return word[0].lower() if is_shard and (word := _WORD.search(path.name)) else None


def without_splits(name: str | PurePath) -> PurePosixPath:
    """A path that no reader takes for one of its old split. Paths that differed still do."""
    path = PurePosixPath(name)
    is_shard = [False] * len(path.parent.parts) + [path.suffix.lower() in (".tar", ".parquet")]
    parts = (
        _WORD.sub(lambda word: f"part{WORDS.index(word[0].lower())}", part) if own or _FOLDER.fullmatch(part) else part
        for part, own in zip(path.parts, is_shard, strict=False)
    )
    return PurePosixPath(*parts)
