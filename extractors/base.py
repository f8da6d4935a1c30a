"""What all extractors share: decoding in threads while the previous batch is encoded."""

import os
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from extractors.errors import ExtractionError, UnreadableError

_BATCHES_AHEAD = 2
_MAX_THREADS = 8


class Encoded(NamedTuple):
    """One encoded batch. `rows` are the positions of its items, and `failures` are those since the last batch."""

    rows: list[int]
    vectors: np.ndarray
    failures: dict[int, str]
    measures: np.ndarray | None = None
    windows: Mapping[int, np.ndarray] = {}
    """By position in the batch, the embeddings [windows, d] of a long text's sentences."""


class Prepared(NamedTuple):
    """One decoded batch. `items` has an item for each of `rows`, and `failures` say why other rows have none."""

    rows: list[int]
    items: Any
    failures: dict[int, str]

    @classmethod
    def of(cls, getters: Mapping[int, Callable[[], Any]]) -> "Prepared":
        """`getters` has a function for each row, which gives its item or raises `UnreadableError`."""
        batch = cls([], [], {})
        for row, get in getters.items():
            try:
                batch.items.append(get())
                batch.rows.append(row)
            except UnreadableError as error:
                batch.failures[row] = str(error)
        return batch


class Extractor(ABC):
    """Turns each image, text or other file into a vector. A subclass needs only `prepare`, if that gives the vector."""

    reads = "image"
    """For a user's class: whether `prepare` gets an "image" from Pillow, a "text", or an open binary "file"."""
    batch_size = 32
    precision: str | None = None
    """None unless it is a neural network."""
    least_side: int | None = None
    """A JPEG may be decoded at a reduced size, down to this many pixels on its shorter side."""

    @abstractmethod
    def prepare(self, item: Any) -> Any:
        """Decode one item, or raise `UnreadableError`. Runs in several threads at once."""

    def encode(self, prepared: list[Any]) -> np.ndarray:
        return np.stack(prepared)

    def encode_each(self, batches: Iterable[list[Any]]) -> Iterator[np.ndarray]:
        """Yield each batch's vectors. An override may read the next batch before it yields the previous one's."""
        return map(self.encode, batches)

    def order(self, items: Sequence[Any]) -> Sequence[int]:
        """The order in which the items are best batched."""
        return range(len(items))

    def fit(self, items: Sequence[Any]) -> None:  # noqa: B027
        """Look at every item before any is encoded; most extractors need not."""

    def restore(self, state: Mapping[str, Any]) -> None:  # noqa: B027
        """Load the fitted `state` that `facts` returned, so that `fit` does nothing."""

    def measure(self, prepared: list[Any]) -> np.ndarray | None:
        """A record for each item, to be stored with its vector."""
        return None

    def facts(self) -> dict[str, Any]:
        """What to record beside the vectors: the model's revision, counts, fitted state."""
        return {}

    def stream(
        self, items: Sequence[Any], threads: int, load: Callable[[Any], Any] = lambda item: item, may_fork: bool = True
    ) -> Iterator[Encoded]:
        """Encode batch by batch. Only a few batches are ever held, so memory does not grow with the items.

        `load` turns an item into what `prepare` takes. With `may_fork`, the two may run in other processes.
        """
        self.fit(items)
        order = self.order(items)
        batches = [order[start : start + self.batch_size] for start in range(0, len(order), self.batch_size)]
        in_flight: deque[Prepared] = deque()
        failures: dict[int, str] = {}

        def prepare_row(row: int) -> Any:
            return self.prepare(load(items[row]))

        def readable() -> Iterator[list[Any]]:
            for batch in self._prepare_batches(prepare_row, batches, threads, may_fork):
                failures.update(batch.failures)
                if batch.rows:
                    in_flight.append(batch)
                    yield batch.items

        for vectors in self.encode_each(readable()):
            done = in_flight.popleft()
            yield Encoded(done.rows, vectors.astype(np.float32), dict(failures), self.measure(done.items))
            failures.clear()
        if failures:
            yield Encoded([], np.empty((0, 0), np.float32), failures)

    def __call__(self, items: Iterable[Any]) -> np.ndarray:
        """An [N, d] float32 array in the order of `items`. An unreadable item is an error."""
        is_single_item = isinstance(items, str | os.PathLike)
        items = [] if is_single_item else list(items)
        if not items:
            raise ExtractionError("pass a list of one or more image paths or texts")
        threads = min(_MAX_THREADS, os.cpu_count() or 1)
        rows = []
        parts = []
        for batch in self.stream(items, threads):
            if batch.failures:
                row, reason = next(iter(batch.failures.items()))
                raise UnreadableError(f"item {row} ({str(items[row])[:200]!r}): {reason}")
            rows += batch.rows
            parts.append(batch.vectors)
        return np.concatenate(parts)[np.argsort(rows)]

    def _prepare_batches(
        self, prepare_row: Callable[[int], Any], batches: Sequence[Sequence[int]], threads: int, may_fork: bool
    ) -> Iterator[Prepared]:
        waiting: deque[dict[int, Callable[[], Any]]] = deque()
        with ThreadPoolExecutor(threads) as pool:
            for rows in batches:
                waiting.append({row: pool.submit(prepare_row, row).result for row in rows})
                if len(waiting) > _BATCHES_AHEAD:
                    yield Prepared.of(waiting.popleft())
            while waiting:
                yield Prepared.of(waiting.popleft())
