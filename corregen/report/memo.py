"""Keep the slow parts of a page, the map and the thumbnails, for the next time that it is drawn."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from corregen.errors import InputError
from corregen.io.storage import read_json, write_json

_FILE = "page-parts.json"


class Memo:
    """Values that JSON can hold, each under a key of all that it was made from. It needs a folder to last."""

    def __init__(self, folder: Path | None = None) -> None:
        self._path = folder / _FILE if folder else None
        self._earlier: dict[str, Any] = {}
        self._used: dict[str, Any] = {}
        if self._path:
            with suppress(OSError, InputError):
                self._earlier = read_json(self._path)["parts"]

    def get(self, key: str, make: Callable[[], Any]) -> Any:
        if key not in self._used:
            self._used[key] = self._earlier[key] if key in self._earlier else make()
        return self._used[key]

    def save(self) -> None:
        """Only what this page has used is kept, so the file never outgrows one page."""
        if self._path and not self._used.keys() <= self._earlier.keys():
            with suppress(OSError):
                write_json(self._path, {"parts": self._used}, indent=None)
