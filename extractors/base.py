"""What all extractors share: decoding in threads while the previous batch is encoded."""

import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from extractors.errors import ExtractionError, UnreadableError

_BATCHES_AHEAD = 2


class Encoded(NamedTuple):
    """One batch. `rows` are the positions of the items that `vectors` stand for, and `failures` are any new ones."""

    rows: list[int]
    vectors: np.ndarray
    failures: dict[int, str]
    measures: np.ndarray | None = None


class Extractor(ABC):
    batch_size = 32
    precision: str | None = None
    """Only a network has one."""
    least_side: int | None = None
    """A JPEG may be decoded at a reduced size, down to this many pixels on its shorter side."""

    @abstractmethod
    def prepare(self, item: Any) -> Any:
        """Decode one item, or raise `UnreadableError`. Runs in several threads at once."""

    def encode(self, prepared: list[Any]) -> np.ndarray:
        return np.stack(prepared)

    def encode_each(self, batches: Iterable[list[Any]]) -> Iterator[np.ndarray]:
        """It may take a batch before it has answered the last."""
        return map(self.encode, batches)

    def order(self, items: Sequence[Any]) -> Sequence[int]:
        """The order in which the items are best batched."""
        return range(len(items))

    def fit(self, items: Sequence[Any]) -> None:  # noqa: B027
        """Look at every item before any is encoded; most extractors need not."""

    def restore(self, state: Mapping[str, Any]) -> None:  # noqa: B027
        """Take up the `state` that `facts` gave after fitting, and fit no more."""

    def measure(self, prepared: list[Any]) -> np.ndarray | None:
        """A record for each item, to be stored with its vector."""
        return None

    def facts(self) -> dict[str, Any]:
        """What to record beside the vectors: the model's revision, counts, fitted state."""
        return {}

    def stream(
        self, items: Sequence[Any], threads: int, load: Callable[[Any], Any] = lambda item: item
    ) -> Iterator[Encoded]:
        """Encode batch by batch. Only a few batches are ever held, so memory does not grow with the items.

        `load` turns an item into what `prepare` takes, in the same thread.
        """
        self.fit(items)
        begun, failures = deque[dict[int, Any]](), dict[int, str]()

        def readable() -> Iterator[list[Any]]:
            for batch in self._preparing(items, threads, load):
                prepared = {}
                for row, future in batch.items():
                    try:
                        prepared[row] = future.result()
                    except UnreadableError as error:
                        failures[row] = str(error)
                if prepared:
                    begun.append(prepared)
                    yield list(prepared.values())

        for vectors in self.encode_each(readable()):
            done = begun.popleft()
            yield Encoded(list(done), vectors.astype(np.float32), dict(failures), self.measure(list(done.values())))
            failures.clear()
        if failures:
            yield Encoded([], np.empty((0, 0), np.float32), failures)

    def __call__(self, items: Iterable[Any]) -> np.ndarray:
        """An [N, d] float32 array in the order of `items`. An unreadable item is an error."""
        if isinstance(items, str | os.PathLike) or not (items := list(items)):
            raise ExtractionError("pass a list of one or more image paths or texts")
        rows, parts = [], []
        for batch in self.stream(items, min(8, os.cpu_count() or 1)):
            for row, reason in batch.failures.items():
                raise UnreadableError(f"item {row} ({str(items[row])[:200]!r}): {reason}")
            rows += batch.rows
            parts.append(batch.vectors)
        return np.concatenate(parts)[np.argsort(rows)]

    def _preparing(
        self, items: Sequence[Any], threads: int, load: Callable[[Any], Any]
    ) -> Iterator[dict[int, Future[Any]]]:
        order, waiting = self.order(items), deque[dict[int, Future[Any]]]()
        with ThreadPoolExecutor(threads) as pool:
            for start in range(0, len(order), self.batch_size):
                rows = order[start : start + self.batch_size]
                waiting.append({row: pool.submit(lambda item: self.prepare(load(item)), items[row]) for row in rows})
                if len(waiting) > _BATCHES_AHEAD:
                    yield waiting.popleft()
            while waiting:
                yield waiting.popleft()
