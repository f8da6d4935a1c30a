"""How the libraries' threads wait."""

import os


def let_idle_threads_sleep() -> None:
    """By default they spin, which on a busy machine triples a run's CPU time. Call it before NumPy or PyTorch loads."""
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # 2^4 cycles, its least
