"""How a text network batches its texts, and reads a long one in windows."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from extractors.base import Encoded
from extractors.errors import UnreadableError
from extractors.sentences import MAX_TOKENS_READ, MIN_SENTENCES, sentences_of, windows_of
from extractors.texts import TEXT_MEASURES, TextExtractor, read_text


class WindowedTexts(TextExtractor):
    max_tokens: int
    """How many the network takes, the special ones included."""
    n_special_tokens: int
    windows: bool
    by_sentence: bool
    lowercase = False
    truncated = 0

    @abstractmethod
    def count_tokens(self, texts: list[str]) -> list[int]:
        """Without the special ones."""

    def prepare(self, item: str | Path | None) -> str:
        text = super().prepare(item)
        return text.lower() if self.lowercase else text

    def order(self, items: Sequence[str | Path | None]) -> Sequence[int]:
        """Texts of similar length go together, so that little time is spent on padding."""
        return sorted(range(len(items)), key=lambda row: -_length(items[row]))

    def measure(self, prepared: list[str]) -> np.ndarray:
        """Each text's number of tokens, counted up to one more than the model takes."""
        counts = [min(count + self.n_special_tokens, self.max_tokens + 1) for count in self.count_tokens(prepared)]
        return np.array(counts, TEXT_MEASURES)

    def facts(self) -> dict[str, Any]:
        return {**super().facts(), "truncated_texts": self.truncated, "max_tokens": self._token_limit}

    @property
    def _token_limit(self) -> int:
        return MAX_TOKENS_READ if self.windows else self.max_tokens

    def stream(
        self, items: Sequence[Any], threads: int, load: Callable[[Any], Any] = lambda item: item, may_fork: bool = True
    ) -> Iterator[Encoded]:
        """The texts that are read in one piece come first, and then those that are read in windows."""
        is_long = [self.windows and self._is_long(load(item)) for item in items]
        short_rows = [row for row in range(len(items)) if not is_long[row]]
        long_rows = [row for row in range(len(items)) if is_long[row]]
        for batch in super().stream([items[row] for row in short_rows], threads, load, may_fork):
            if batch.measures is not None:
                self.truncated += int((batch.measures["tokens"] > self._token_limit).sum())
            failures = {short_rows[place]: reason for place, reason in batch.failures.items()}
            yield batch._replace(rows=[short_rows[place] for place in batch.rows], failures=failures)
        for start in range(0, len(long_rows), self.batch_size):
            rows = long_rows[start : start + self.batch_size]
            yield self._encoded_in_windows(rows, [read_text(load(items[row])) for row in rows])

    def _is_long(self, item: str | Path | None) -> bool:
        try:
            raw = read_text(item)
            if self.by_sentence and len(sentences_of(raw)) >= MIN_SENTENCES:
                return bool(self.prepare(raw))
            # A token has at least one byte, so most texts need not be tokenised to tell.
            return len(raw.encode(errors="replace")) > self._room and not self._fits(self.prepare(raw))
        except UnreadableError:  # it is reported with the short texts
            return False

    def _fits(self, prepared: str) -> bool:
        return self.count_tokens([prepared])[0] <= self._room

    @property
    def _room(self) -> int:
        """How many tokens of a text fit beside the special ones."""
        return self.max_tokens - self.n_special_tokens

    def _windows_of(self, raw: str) -> list[tuple[str, int]]:
        sentences = []
        for sentence in sentences_of(raw):
            with suppress(UnreadableError):  # nothing is left of it when it is cleaned
                sentences.append(self.prepare(sentence))
        return windows_of(sentences, lambda text: self.count_tokens([text])[0], self._room, self.by_sentence)

    def _encoded_in_windows(self, rows: list[int], texts: list[str]) -> Encoded:
        """A text that fits keeps its own embedding. A longer one gets its windows' mean, weighted by their tokens."""
        prepared = [self.prepare(text) for text in texts]
        windows_by_text = [self._windows_of(text) for text in texts]
        fitting = [text for text in prepared if self._fits(text)]
        distinct = sorted({*fitting, *(window for windows in windows_by_text for window, _ in windows)})
        batches = [distinct[start : start + self.batch_size] for start in range(0, len(distinct), self.batch_size)]
        embeddings = dict(zip(distinct, np.concatenate(list(self.encode_each(batches))), strict=True))
        vectors = []
        kept_windows = {}
        measures = np.zeros(len(rows), TEXT_MEASURES)
        for place, (text, windows) in enumerate(zip(prepared, windows_by_text, strict=True)):
            matrix = np.stack([embeddings[window] for window, _ in windows])
            lengths = [max(n_tokens, 1) for _, n_tokens in windows]
            vectors.append(embeddings[text] if text in fitting else np.average(matrix, 0, lengths))
            measures["tokens"][place] = sum(lengths)
            if self.by_sentence:
                kept_windows[place] = matrix
        self.truncated += int((measures["tokens"] > self._token_limit).sum())
        return Encoded(rows, np.array(vectors, np.float32), {}, measures, kept_windows)


def _length(item: str | Path | None) -> int:
    if isinstance(item, Path):
        return item.stat().st_size if item.is_file() else 0
    return len(item or "")
