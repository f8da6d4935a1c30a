"""Which errors a user can put right, and the one line that says how."""

import errno
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from extractors.errors import Argument, Spelling, UserError

# The keys of a data set's entry that differ from the arguments' names.
_DATASET_KEYS = {f"{role}_column": f"columns.{role}" for role in ("id", "image", "text", "label")}


def in_config(argument: Argument) -> str:
    """The workflow's spelling of an argument: its key in the data set's entry."""
    key = _DATASET_KEYS.get(argument.name, argument.name)
    return f"datasets.{argument.dataset}.{key}" if argument.dataset else f"the data set's `{key}`"


def explain(error: Exception, cache_dir: Path | None = None, spelling: Spelling = in_config) -> str | None:
    """None for an error that is the program's own fault."""
    if isinstance(error, UserError):
        return " ".join(error.message.spelled(spelling).splitlines())
    text = " ".join(str(error).splitlines())
    if isinstance(error, OSError):
        text = f"{error.filename}: {error.strerror}" if error.filename and error.strerror else text
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            return text
        is_in_cache = cache_dir and Path(str(error.filename)).absolute().is_relative_to(cache_dir.absolute())
        return f"{text}; free some space and run again{', or move cache_dir to a larger disk' if is_in_cache else ''}"
    # PyTorch is not imported here, and raises several kinds for these.
    if isinstance(error, RuntimeError) and re.search("out of memory|ALLOC_FAILED", text):
        return "out of GPU memory; lower batch_size in the config, stop other work on the GPU, or set device to cpu"
    if isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and "can't allocate memory" in text):
        return "out of memory; use fewer samples or narrower views, or run fewer jobs at once"
    return None


@contextmanager
def plain_errors(spelling: Spelling = in_config) -> Iterator[None]:
    """End with the message alone. Snakemake would wrap it in a traceback."""
    try:
        yield
    except Exception as error:
        if (message := explain(error, spelling=spelling)) is None:
            raise
        print(f"error: {message}", file=sys.stderr)
        raise SystemExit(1) from None
