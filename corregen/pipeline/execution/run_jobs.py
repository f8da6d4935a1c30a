"""Run jobs in this process: the threads, the GPU, the log, and errors as one line. Every job goes through here."""

import json
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from importlib import import_module

from corregen.pipeline.execution.gpus import leased_card
from corregen.pipeline.execution.process import (
    free_memory,
    limited_threads,
    logged,
)
from corregen.pipeline.logs import log
from corregen.pipeline.planning.specs import MODULES, Spec
from corregen.pipeline.stages.context import Context
from corregen.rows.vectors import views_bytes
from extractors.working_folder import working_folder_importable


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
            stage = job.spec.stage
            on_cpu = replace(job, host=replace(job.host, device="cpu"))
            placed = replace(job, lease_gpu=lease_gpu) if job.spec.needs_gpu else on_cpu
            with logged(stage, job.folder / job.spec.log_name, announce(job), job.host), limited_threads(job.host):
                log.debug(json.dumps(job.spec.model_dump(), indent=1))
                import_module(MODULES[stage]).run(placed)
            free_memory(max(_views_bytes(job), views_bytes(job.folder)))


def _views_bytes(job: Context[Spec]) -> int:
    return views_bytes(job.input("join")) if job.spec.inputs.get("join") else 0
