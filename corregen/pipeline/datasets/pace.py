"""How far the extraction of an input has come, over all its views and shards, and how long the rest will take."""

import time
from collections import Counter
from collections.abc import Mapping
from datetime import timedelta

from corregen.pipeline.logs import log

_SECONDS_BETWEEN_LINES = 10
# Until a view has begun, its pace is guessed from the others' by these costs.
_USUAL_COSTS = {"image": 3, "file": 3, "text": 1}


class Pace:
    def __init__(self, kinds: Mapping[str, str], n_rows: int) -> None:
        """`kinds` says what each view reads."""
        self._costs = {view: _USUAL_COSTS[kind] for view, kind in kinds.items()}
        self._n_rows = n_rows
        self._done: Counter[str] = Counter()
        self._timed: Counter[str] = Counter()
        self._seconds = dict.fromkeys(kinds, 0.0)
        self._start = self._last_step = self._last_line = time.monotonic()

    def resume(self, view: str, n_known: int) -> None:
        """Before a shard's steps. Neither the rows that need no work nor the loading of a model count for the pace."""
        self._done[view] += n_known
        self._last_step = time.monotonic()

    def step(self, view: str, n_rows: int) -> None:
        now = time.monotonic()
        self._done[view] += n_rows
        self._timed[view] += n_rows
        self._seconds[view] += now - self._last_step
        self._last_step = now
        if now - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._last_line = now
            left = self._seconds_for({view: self._n_rows - self._done[view] for view in self._costs})
            counts = f"{self._done.total():,} of {self._n_rows * len(self._costs):,} vectors"
            log.info(f"{counts}, {clock(now - self._start)} gone, about {clock(left)} left")

    def seconds_for(self, n_rows: int) -> float | None:
        """To extract every view of so many rows. None if nothing was extracted, and so nothing timed."""
        return self._seconds_for(dict.fromkeys(self._costs, n_rows)) if self._timed else None

    def _seconds_for(self, rows: Mapping[str, int]) -> float:
        usual = sum(self._seconds.values()) / sum(self._costs[view] * count for view, count in self._timed.items())
        return sum(
            count * (self._seconds[view] / self._timed[view] if view in self._timed else usual * self._costs[view])
            for view, count in rows.items()
        )


def clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))
