"""Which errors a user can put right, and the one line that says how."""

import errno
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from corregen.errors import InputError
from extractors.errors import ExtractionError


def explain(error: Exception, cache_dir: Path | None = None) -> str | None:
    """None for an error that is the program's own fault."""
    text = " ".join(str(error).splitlines())
    if isinstance(error, InputError | ExtractionError):
        return text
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
def plain_errors(reword: Callable[[str], str] = str) -> Iterator[None]:
    """End with the message alone. Snakemake would wrap it in a traceback."""
    try:
        yield
    except Exception as error:
        if (message := explain(error)) is None:
            raise
        print(f"error: {reword(message)}", file=sys.stderr)
        raise SystemExit(1) from None
