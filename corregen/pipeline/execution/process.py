"""What this process does around a piece of work: its threads, its memory, its log, and errors as one line."""

import gc
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from threadpoolctl import threadpool_limits

from corregen.errors import InputError
from corregen.pipeline.execution.failures import explain
from corregen.pipeline.logs import log, logging_to
from corregen.pipeline.settings.host import Host
from extractors.errors import UserError

_BYTES_WORTH_COLLECTING = 2**26


@contextmanager
def logged(stage: str, log_path: Path, prefix: str | None, host: Host) -> Iterator[None]:
    """Keep a stage's log, and turn any error into an `InputError`. With a `prefix`, its progress is shown too."""
    with logging_to(log_path, prefix):
        try:
            yield
        except Exception as error:
            failure = _as_input_error(error, stage, log_path, host)
            log.debug(f"error: {explain(failure)}", exc_info=True)
            raise failure from error
        log.debug("done")


def _as_input_error(error: Exception, stage: str, log_path: Path, host: Host) -> InputError:
    if isinstance(error, UserError):
        return InputError.like(error)
    explanation = explain(error, host.cache_dir)
    if explanation is not None:
        return InputError(explanation)
    return InputError(f"the {stage} stage failed ({error!r})", advice=f"the details are in {log_path}")


def free_memory(views_bytes: int) -> None:
    """After work on views of that size. A cycle can hold a copy of them, and allocators keep what is freed."""
    if views_bytes <= _BYTES_WORTH_COLLECTING:
        return
    gc.collect()
    if arrow := sys.modules.get("pyarrow"):
        arrow.default_memory_pool().release_unused()
        arrow.system_memory_pool().release_unused()


@contextmanager
def limited_threads(host: Host) -> Iterator[None]:
    """Sums depend on the number of threads, so that follows the config and not Snakemake's --cores."""
    with ExitStack() as stack:
        # The variables serve the libraries that are not loaded yet.
        for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
            stack.enter_context(variable_set(name, str(host.threads)))
        stack.enter_context(threadpool_limits(host.threads))
        yield


@contextmanager
def variable_set(name: str, value: str) -> Iterator[None]:
    """Set an environment variable, and restore it afterwards."""
    before = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        del os.environ[name]
        if before is not None:
            os.environ[name] = before
