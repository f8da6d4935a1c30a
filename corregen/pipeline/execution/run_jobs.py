"""Run jobs in this process: the threads, the GPU, the log, and errors as one line. Every job goes through here."""

import gc
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path

from threadpoolctl import threadpool_limits

from corregen.errors import InputError
from corregen.pipeline.execution.failures import explain
from corregen.pipeline.execution.gpus import leased_card, variable_set
from corregen.pipeline.logs import log, logging_to
from corregen.pipeline.planning.specs import Spec
from corregen.pipeline.settings.host import Host
from corregen.pipeline.stages.context import Context
from corregen.rows.vectors import views_bytes
from extractors.errors import UserError

_BYTES_WORTH_COLLECTING = 2**26


def run_jobs(jobs: Sequence[Context[Spec]], announce: Callable[[Context[Spec]], str | None]) -> None:
    """`announce` is called before each job. It gives the prefix of that job's lines on the terminal, or None.

    The jobs share one lease of a GPU, because CUDA cannot change a process's GPU once it has started.
    """
    with working_folder_importable(), ExitStack() as lease:

        @cache
        def lease_gpu() -> None:
            is_one_training = [job.spec.stage for job in jobs] == ["train"]
            lease.enter_context(leased_card(jobs[0].host, _views_bytes(jobs[0]) if is_one_training else None))

        for job in jobs:
            log_path = job.folder / job.spec.log_name
            on_cpu = replace(job, host=replace(job.host, device="cpu"))
            with logging_to(log_path, announce(job)), limited_threads(job.host):
                _run(replace(job, lease_gpu=lease_gpu) if job.spec.needs_gpu else on_cpu, log_path)
            if max(_views_bytes(job), views_bytes(job.folder)) > _BYTES_WORTH_COLLECTING:
                free_memory()


def free_memory() -> None:
    """A cycle, such as a template's, can hold a copy of the views or the table, and allocators keep what is freed."""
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
def working_folder_importable() -> Iterator[None]:
    """Let the config name the user's own modules."""
    folder = str(Path.cwd())
    sys.path.append(folder)
    try:
        yield
    finally:
        sys.path.remove(folder)


def _views_bytes(job: Context[Spec]) -> int:
    return views_bytes(job.input("join")) if job.spec.inputs.get("join") else 0


def _run(job: Context[Spec], log_path: Path) -> None:
    log.debug(json.dumps(job.spec.model_dump(), indent=1))
    try:
        import_module(f"corregen.pipeline.stages.{job.spec.stage}").run(job)
    except Exception as error:
        failure = _as_input_error(error, job, log_path)
        log.debug(f"error: {explain(failure)}", exc_info=True)
        raise failure from error
    log.debug("done")


def _as_input_error(error: Exception, job: Context[Spec], log_path: Path) -> InputError:
    if isinstance(error, UserError):
        return InputError.like(error)
    explanation = explain(error, job.host.cache_dir)
    if explanation is not None:
        return InputError(explanation)
    return InputError(f"the {job.spec.stage} stage failed ({error!r})", advice=f"the details are in {log_path}")
