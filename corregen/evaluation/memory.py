"""The memory that one piece of work takes, whatever its process has done before."""

import ctypes
import sys
import threading
from typing import Self

import psutil

_SAMPLING_SECONDS = 0.02


class PeakMemory:
    """Measures how far the process's private memory rises above its level at the start of a `with` block.

    The system's own peak cannot serve. It covers a process's whole life, and a forked job inherits the server's.
    """

    def __enter__(self) -> Self:
        if sys.platform == "linux":
            # Memory that earlier work freed would be used again without showing as a rise.
            ctypes.CDLL(None).malloc_trim(0)
        self._process = psutil.Process()
        self._start = self._private_bytes()
        self._peak = self._start
        self._is_over = threading.Event()
        self._sampler = threading.Thread(target=self._sample, daemon=True)
        self._sampler.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._is_over.set()
        self._sampler.join()

    @property
    def megabytes(self) -> float:
        return (self._peak - self._start) / 2**20

    def _sample(self) -> None:
        is_over = False
        while not is_over:
            is_over = self._is_over.wait(_SAMPLING_SECONDS)
            self._peak = max(self._peak, self._private_bytes())

    def _private_bytes(self) -> int:
        """Without the libraries' code, which the first job to call them would otherwise pay for."""
        memory = self._process.memory_info()
        return int(memory.rss - getattr(memory, "shared", 0))
