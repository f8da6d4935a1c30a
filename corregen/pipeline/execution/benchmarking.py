"""Make Snakemake's `benchmark:` measure a job that the job server runs.

Snakemake samples the processes below a rule's shell. The server's child, which does the work, is not among them.
"""

from contextlib import suppress
from typing import Any

import psutil
from snakemake import benchmark

from corregen.pipeline.execution.launching import worker_of


class _Shell(psutil.Process):
    def children(self, recursive: bool = False) -> list[psutil.Process]:
        processes = super().children(recursive)
        for client in [self, *processes]:
            if worker_id := worker_of(client.pid):
                with suppress(psutil.NoSuchProcess):
                    worker = psutil.Process(worker_id)
                    processes += [worker, *worker.children(recursive)]
        return processes


class _Timer(benchmark.BenchmarkTimer):
    def __init__(self, pid: int, *arguments: Any) -> None:
        super().__init__(pid, *arguments)
        self.main = _Shell(pid)


def include_workers() -> None:
    benchmark.BenchmarkTimer = _Timer
