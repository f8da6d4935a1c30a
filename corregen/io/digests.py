"""Digests of settings and of raw files. Cache keys are made of these and of the code's digests."""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from corregen.io.storage import read_json, write_json


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()[:16]


def digest_of_texts(texts: Iterable[str]) -> str:
    """One digest of all the texts, in their order, without holding them in memory."""
    running = hashlib.sha256()
    for text in texts:
        running.update(json.dumps(text).encode())
    return running.hexdigest()[:16]


def content_digest(content: bytes) -> str:
    """What `FileDigests` gives for a file of these bytes."""
    return hashlib.sha256(content).hexdigest()[:16]


class FileDigests:
    """Digests of file contents. A file is read again only if its size, times or inode have changed."""

    def __init__(self, memo: Path | None) -> None:
        self._memo = memo
        self._known: dict[str, list[Any]] = read_json(memo)["files"] if memo and memo.exists() else {}
        self._changed = False

    def __call__(self, path: Path) -> str | None:
        """None for a file that is missing or cannot be read."""
        try:
            stat = path.stat()
            signature = f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns} {stat.st_ino}"
            known = self._known.get(str(path))
            if known is None or known[0] != signature:
                with path.open("rb") as file:
                    self._known[str(path)] = [signature, hashlib.file_digest(file, "sha256").hexdigest()[:16]]
                self._changed = True
        except (OSError, ValueError):
            return None
        return str(self._known[str(path)][1])

    def of_all(self, paths: Iterable[Path]) -> str:
        return digest(list(map(self, paths)))

    def save(self) -> None:
        if self._memo and self._changed:
            with suppress(PermissionError):  # only an optimisation
                write_json(self._memo, {"files": self._known})
