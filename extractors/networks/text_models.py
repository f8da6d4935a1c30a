"""Any text checkpoint that transformers can load, and how it reads a long text."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from transformers import AutoTokenizer

from extractors.base import Encoded
from extractors.catalogue import TextTransformerSettings
from extractors.errors import ExtractionError, UnreadableError
from extractors.networks.base import NeuralExtractor
from extractors.networks.converted.conversion import Inputs
from extractors.networks.transformer_models import Checkpoint, finish_one_token_only
from extractors.sentence_checkpoints.layers import SentenceLayers
from extractors.sentences import MAX_TOKENS_READ, MIN_SENTENCES, sentences_of, windows_of
from extractors.texts import TEXT_MEASURES, TextExtractor, read_text


class TextModel(Checkpoint, NeuralExtractor, TextExtractor):
    tower = "text_model"
    projection = "text_projection"

    def __init__(self, settings: TextTransformerSettings, device: str, precision: str) -> None:
        network = self._load(settings)
        tokenizer = self.preprocessor
        tokenizer.padding_side = "right"
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        if "layers" in self.adjusted:
            network.sentence_layers = SentenceLayers(self.adjusted["layers"], settings.checkpoint())
        max_tokens = self.adjusted["max_tokens"]
        positions = getattr(network.body.config, "max_position_embeddings", max_tokens)
        self.max_tokens = min(max_tokens, tokenizer.model_max_length, positions)
        self.padding = self.adjusted["padding"]
        self.windows = settings.windows
        self.by_sentence = settings.by_sentence
        self.truncated = 0
        if network.body.config.model_type == "siglip_text_model" and network.pooling == "pooler":
            finish_one_token_only(network.body, "encoder.layers", slice(-1, None))
        super().__init__(network, settings, device, precision)
        advice = "set its padding to max_length" if self.padding == "longest" else "use another model"
        self.check_batches(settings, advice)

    def probes(self) -> list[str]:
        return ["a pie", "a much longer text, which the first one has to be padded to", "hot soup " * self.max_tokens]

    def _preprocessor(self, model: str, **source: Any) -> Any:
        tokenizer = AutoTokenizer.from_pretrained(model, **source)
        # Without its files a tokenizer is made empty, and reads every word as unknown. U+2581 is a space.
        real_tokens = tokenizer.get_vocab().keys() - {*tokenizer.all_special_tokens, "\u2581"}
        if not real_tokens:
            raise ExtractionError("its tokenizer's files are missing")
        return tokenizer

    def prepare(self, item: str | Path | None) -> str:
        text = super().prepare(item)
        return text.lower() if self.adjusted["lowercase"] else text

    def order(self, items: Sequence[str | Path | None]) -> Sequence[int]:
        """Texts of similar length go together, so that little time is spent on padding."""
        return sorted(range(len(items)), key=lambda row: -_length(items[row]))

    def inputs(self, prepared: list[str]) -> Inputs:
        tokens = self.preprocessor(
            prepared, return_tensors="pt", truncation=True, max_length=self.max_tokens, padding=self.padding
        )
        return dict(tokens.to(self.device))

    def measure(self, prepared: list[str]) -> np.ndarray:
        """Each text's number of tokens, counted up to one more than the model takes."""
        token_ids = self.preprocessor(prepared, truncation=True, max_length=self.max_tokens + 1)["input_ids"]
        return np.array([(len(tokens),) for tokens in token_ids], TEXT_MEASURES)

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
        return bool(self.measure([prepared])["tokens"][0] <= self.max_tokens)

    @cached_property
    def _room(self) -> int:
        """How many tokens of a text fit beside the special ones."""
        return self.max_tokens - len(self.preprocessor("")["input_ids"])

    def _count_tokens(self, text: str) -> int:
        return len(self.preprocessor(text, add_special_tokens=False, verbose=False)["input_ids"])

    def _windows_of(self, raw: str) -> list[tuple[str, int]]:
        sentences = []
        for sentence in sentences_of(raw):
            with suppress(UnreadableError):  # nothing is left of it when it is cleaned
                sentences.append(self.prepare(sentence))
        return windows_of(sentences, self._count_tokens, self._room, self.by_sentence)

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
