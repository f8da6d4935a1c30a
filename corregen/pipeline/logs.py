"""What a job says: everything in its log file, and its progress on the terminal."""

import io
import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, redirect_stdout, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from extractors.errors import Message, Part, Spelling, in_python

log = logging.getLogger("corregen")


_spelling: ContextVar[Spelling] = ContextVar("spelling", default=in_python)


def say(*parts: Part) -> None:
    print(Message(*parts).spelled(_spelling.get()), file=sys.stderr, flush=True)


@contextmanager
def saying_with(spelling: Spelling) -> Iterator[None]:
    """How `say` spells the arguments that it names."""
    token = _spelling.set(spelling)
    try:
        yield
    finally:
        _spelling.reset(token)


@contextmanager
def logging_to(path: Path | None, prefix: str | None) -> Iterator[None]:
    """Everything goes to the file at `path`, and progress goes to the terminal after `prefix`. None leaves one out."""
    handlers: list[logging.Handler] = []
    if path is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
        handlers.append(logging.FileHandler(path, "w", encoding="utf-8", errors="backslashreplace"))
        handlers[-1].setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    if prefix is not None:
        handlers.append(logging.StreamHandler())
        handlers[-1].setFormatter(logging.Formatter(f"{prefix}%(message)s"))
        handlers[-1].setLevel(logging.INFO)
    level, propagates = log.level, log.propagate
    log.setLevel(logging.DEBUG)
    log.propagate = False
    # On a full disk, each line would otherwise print a traceback.
    was_raising, logging.raiseExceptions = logging.raiseExceptions, False
    for handler in handlers:
        log.addHandler(handler)
    try:
        with closing(_PrintedLines()) as printed, redirect_stdout(sys.stdout if path is None else printed):
            yield
    finally:
        log.setLevel(level)
        log.propagate, logging.raiseExceptions = propagates, was_raising
        for handler in handlers:
            log.removeHandler(handler)
            with suppress(OSError):
                handler.close()


class _PrintedLines(io.TextIOBase):
    """What a user's method prints."""

    _begun = ""

    def write(self, text: str) -> int:
        *lines, self._begun = (self._begun + text).split("\n")
        for line in lines:
            log.info(line)
        return len(text)

    def close(self) -> None:
        if self._begun:
            self.write("\n")


class _LogLines:
    """Jobs share the terminal, so progress comes as whole lines and not as bars that overwrite each other."""

    _last = ""

    def write(self, text: str) -> None:
        if (line := text.strip()) not in ("", self._last):
            log.info(line)
            self._last = line

    def flush(self) -> None:
        pass


def progress_bar(unit: str, steps: Iterable[Any] | None = None, **options: Any) -> Any:
    from tqdm import tqdm

    layout = "{n}/{total} {unit}, {elapsed} gone, {remaining} left{postfix}"
    pace = {"delay": 5, "mininterval": 10, "maxinterval": 600}
    return tqdm(steps, unit=unit, file=_LogLines(), bar_format=layout, **pace, **options)
