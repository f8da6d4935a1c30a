"""What a method may tell its caller while it trains, and where it may keep unfinished work."""

import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from corregen.arrays import Arrays
from corregen.io.storage import read_arrays, write_arrays

_GRACE_SECONDS = 25
_TERMINATED = 128 + signal.SIGTERM


@dataclass
class Progress:
    """By default it shows nothing and saves nothing.

    `identity` names the data and settings; a checkpoint left under another identity is not used. A caller that
    wants the run's course passes a dictionary as `history`, for the method to fill. `report` is called with
    `curves` each time that they grow.
    """

    track: Callable[[range], Iterable[int]] = iter
    checkpoint: Path | None = None
    identity: str = ""
    interval: float = 60.0
    history: Arrays | None = None
    report: Callable[[list[dict[str, float]]], None] | None = None
    curves: list[dict[str, float]] = field(default_factory=list, init=False)
    """For each epoch so far, the scalars that were logged."""
    n_parameters: int | None = field(default=None, init=False)
    """The number of weights that are trained, if the method has a network."""
    is_preempted: bool = field(default=False, init=False)
    """Once set, the next chance to save is taken, and ends the process."""
    _started: float = field(default_factory=time.monotonic, init=False)
    _cpu_started: float = field(default_factory=time.process_time, init=False)
    _saved: float = field(default_factory=time.monotonic, init=False)

    @property
    def seconds(self) -> float:
        """Time spent so far, including the attempts that this one resumes."""
        return time.monotonic() - self._started

    @property
    def cpu_seconds(self) -> float:
        """The same in CPU time, over all the threads."""
        return time.process_time() - self._cpu_started

    def log(self, **scalars: float) -> None:
        """Call it once at the end of each epoch, with `loss` and any scalars of the method's own."""
        self.curves.append({name: float(value) for name, value in scalars.items()})
        if self.history is not None and "loss" in scalars:
            self.history["losses"] = np.array(self.losses)
        if self.report is not None:
            self.report(self.curves)

    @property
    def losses(self) -> list[float]:
        return [scalars["loss"] for scalars in self.curves if "loss" in scalars]

    def resume(self) -> Arrays | None:
        if self.checkpoint is None or not self.checkpoint.exists():
            return None
        state, about = read_arrays(self.checkpoint)
        if about["identity"] != self.identity:
            return None
        self._started -= about["seconds"]
        self._cpu_started -= about["cpu_seconds"]
        return state

    def save_if_due(self, state: Callable[[], Arrays]) -> None:
        if self.checkpoint is not None and (self.is_preempted or time.monotonic() - self._saved >= self.interval):
            about = {"identity": self.identity, "seconds": self.seconds, "cpu_seconds": self.cpu_seconds}
            write_arrays(self.checkpoint, state(), about)
            self._saved = time.monotonic()
            if self.is_preempted:
                raise SystemExit(_TERMINATED)

    @contextmanager
    def saving_on_sigterm(self) -> Iterator[None]:
        """A scheduler sends that some time before it kills a job. A method that does not save is ended by an alarm."""
        if threading.current_thread() is not threading.main_thread():
            yield  # only the main thread may handle signals
            return

        def preempt(*_: object) -> None:
            self.is_preempted = True
            signal.alarm(_GRACE_SECONDS)

        before = signal.signal(signal.SIGTERM, preempt)
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, before)
        if self.is_preempted:
            raise SystemExit(_TERMINATED)
