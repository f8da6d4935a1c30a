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


def spelled(*parts: Part) -> str:
    """The text, with its arguments as the running interface spells them."""
    return Message(*parts).spelled(_spelling.get())


def say(*parts: Part) -> None:
    print(spelled(*parts), file=sys.stderr, flush=True)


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
        to_file = logging.FileHandler(path, "w", encoding="utf-8", errors="backslashreplace")
        to_file.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
        handlers.append(to_file)
    if prefix is not None:
        to_terminal = logging.StreamHandler()
        to_terminal.setFormatter(logging.Formatter(f"{prefix}%(message)s"))
        to_terminal.setLevel(logging.INFO)
        handlers.append(to_terminal)
    earlier_level = log.level
    was_propagating = log.propagate
    was_raising = logging.raiseExceptions
    log.setLevel(logging.DEBUG)
    log.propagate = False
    # On a full disk, each line would otherwise print a traceback.
    logging.raiseExceptions = False
    for handler in handlers:
        log.addHandler(handler)
    try:
        with closing(_PrintedLines()) as printed, redirect_stdout(sys.stdout if path is None else printed):
            yield
    finally:
        log.setLevel(earlier_level)
        log.propagate = was_propagating
        logging.raiseExceptions = was_raising
        for handler in handlers:
            log.removeHandler(handler)
            with suppress(OSError):
                handler.close()


class _PrintedLines(io.TextIOBase):
    """Sends what a user's method prints to the log, a line at a time."""

    _unfinished_line = ""

    def write(self, text: str) -> int:
        *lines, self._unfinished_line = (self._unfinished_line + text).split("\n")
        for line in lines:
            log.info(line)
        return len(text)

    def close(self) -> None:
        if self._unfinished_line:
            self.write("\n")


class _LogLines:
    """Jobs share the terminal, so progress comes as whole lines and not as bars that overwrite each other."""

    _last = ""

    def write(self, text: str) -> None:
        line = text.strip()
        if line not in ("", self._last):
            log.info(line)
            self._last = line

    def flush(self) -> None:
        pass


def progress_bar(unit: str, steps: Iterable[Any] | None = None, **options: Any) -> Any:
    from tqdm import tqdm

    layout = "{n}/{total} {unit}, {elapsed} gone, {remaining} left{postfix}"
    pace = {"delay": 5, "mininterval": 10, "maxinterval": 600}
    return tqdm(steps, unit=unit, file=_LogLines(), bar_format=layout, **pace, **options)
