"""One view of some samples, whose contents are looked up in the cache or else extracted."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np

from corregen.io.digests import FileDigests
from corregen.io.feature_file import OK, FeatureWriter
from corregen.io.vector_store import VectorStore
from corregen.migrations.embeddings import adopt_old_files, current_measures, earlier_keys
from corregen.pipeline.datasets.contents import Contents, as_numbers
from corregen.pipeline.datasets.pace import Pace
from corregen.pipeline.datasets.recipes import Recipe
from corregen.pipeline.datasets.shared_work import SharedWork
from corregen.pipeline.logs import log, progress_bar
from corregen.pipeline.settings.host import Host
from extractors import catalogue
from extractors.base import Extractor
from extractors.sentences import MAX_TOKENS_READ, MIN_SENTENCES, estimated_tokens, sentences_of
from extractors.sources.base import Source
from extractors.sources.sample import Sample
from extractors.texts import TEXT_MEASURES, TextExtractor


class Extraction:
    """Fills `writer`. The model is loaded only if some content needs it, and each content is encoded once."""

    def __init__(
        self,
        recipe: Recipe,
        source: Source,
        samples: Sequence[Sample],
        host: Host,
        writer: FeatureWriter,
        shared: SharedWork,
    ) -> None:
        self.settings, self.device = catalogue.settings_of(recipe.extractor), "cpu"
        if self.settings.neural:
            from corregen.nn.hardware import choose_device, choose_precision

            device = choose_device(host.device)
            self.device = str(device)
            recipe = replace(recipe, precision=choose_precision(recipe.precision or "auto", device))
        self.host, self.writer, self._asked = host, writer, recipe
        self.recipe = recipe
        """Once the model is loaded, it has the precision that is really used."""
        self.contents = Contents(self.settings.reads, source, samples, recipe.column)
        self._shared = shared
        self._pace = shared.pace or Pace({recipe.view: self.settings.reads}, len(samples))
        self._pending = dict(self.contents.keys)
        self._stored: set[int] = set()
        """The rows that the store has under their keys."""
        writer.fail(self.contents.faults)

    def recall(self, file_digest: FileDigests) -> None:
        """Take what the cache has."""
        before = self.settings.cached_revision(), self.recipe
        adopt_old_files(self.host.vectors_dir)
        self._pending = dict(self.contents.keys)
        self._stored = self._take(self.contents.keys)
        earlier = list(earlier_keys(self.contents, file_digest))
        for keys in earlier:
            self._take(keys)
        if self._reads_windows:
            for keys in (self.contents.keys, *earlier):
                self._take_short_texts(keys)
        if self._needs_model() and self._loaded() and (self.settings.cached_revision(), self.recipe) != before:
            self.recall(file_digest)  # loading fetched the model, or a newer one, or fell back to another precision
        elif kept := self.writer.status.count(OK):
            log.info(f"{kept} of {len(self.writer.ids)} vectors were in the cache")

    def extract(self) -> None:
        extractor = self._loaded() if self._needs_model() else None
        self._pace.resume(self.recipe.view, len(self.writer.ids) - len(self._pending))
        if extractor is not None:
            self._encode(extractor)
        if self.settings.reads == "image":
            self._measure()
        if self.settings.neural and not self.writer.about:  # nothing could be read
            self.writer.about = {"model_revision": self.settings.cached_revision(), "precision": self.recipe.precision}
        about, measures = self.writer.about, self.writer.measures
        self.writer.state = about.pop("state", {})
        # An adopted text was not measured, so the count is not always known.
        about.pop("truncated_texts", None)
        if "max_tokens" in about and measures is not None and measures["tokens"][self._done()].all():
            about["truncated_texts"] = int((measures["tokens"] > about["max_tokens"]).sum())

    def store(self, path: Path) -> None:
        """Offer the new vectors in the finished file to later jobs."""
        if rows := [row for row in self._done() if row not in self._stored]:
            facts = {key: value for key, value in self.writer.about.items() if key not in ("spec", "versions")}
            keys, store = as_numbers([self.contents.keys[row] for row in rows]), self._store(self.contents.keys)
            store.add(path, np.array(rows), keys, facts | {"state": self.writer.state})

    def _measure(self) -> None:
        """An adopted vector comes without its picture's measures, so that picture is decoded once more."""
        done, keys, own = self._done(), self.contents.keys, self.contents.measures
        had = np.zeros_like(own) if self.writer.measures is None else self.writer.measures
        rows = [row for row in done if not had["width"][row]]
        measured = {keys[row]: row for row in rows if own["width"][row]}
        unmeasured = {keys[row]: row for row in rows if keys[row] not in measured}
        with ThreadPoolExecutor(self.host.threads) as pool:
            decoding = pool.map(self.contents.fault_of, unmeasured.values())
            faults = dict(
                zip(unmeasured, progress_bar("images measured", decoding, total=len(unmeasured)), strict=True)
            )
        measured |= unmeasured
        self.writer.add_measures(rows, own[[measured[keys[row]] for row in rows]])
        self._stored -= {row for row in rows if not faults.get(keys[row])}

    def _done(self) -> list[int]:
        return [row for row, status in enumerate(self.writer.status) if status == OK]

    def _store(self, keys: Mapping[int, str]) -> VectorStore:
        return self.recipe.store(self.host.vectors_dir, self.settings.cached_revision(), keys.values())

    def _take(self, keys: Mapping[int, str]) -> set[int]:
        sought, taken = np.array(list(self._pending), int), set()
        for found in self._store(keys).find(as_numbers([keys[row] for row in self._pending])):
            rows, vectors, measures = sought[found.places].tolist(), found.vectors, found.measures
            if measures is not None:
                holds = [not self.contents.looks_otherwise(row, own) for row, own in zip(rows, measures, strict=True)]
                rows, vectors, measures = list(compress(rows, holds)), vectors[holds], measures[holds]
                measures = current_measures(measures, self.settings.reads)
            self.writer.add(rows, vectors, measures)
            for place, windows in found.windows.items():
                self.writer.add_windows([rows[place]], windows)
            self.writer.about = found.about
            taken.update(rows)
        self._pending = {row: key for row, key in self._pending.items() if row not in taken}
        return taken

    @property
    def _reads_windows(self) -> bool:
        return isinstance(self.settings, catalogue.TextTransformerSettings) and self.settings.windows

    def _take_short_texts(self, keys: Mapping[int, str]) -> None:
        """The same extractor without windows has a store of its own. Its embeddings of short texts hold here too."""
        assert isinstance(self.settings, catalogue.TextTransformerSettings)
        entry = {name: value for name, value in self.recipe.extractor.items() if name not in catalogue.WINDOW_SETTINGS}
        recipe = replace(self.recipe, extractor=entry)
        store = recipe.store(self.host.vectors_dir, self.settings.cached_revision(), keys.values())
        sought = np.array(list(self._pending), int)
        for found in store.find(as_numbers([keys[row] for row in self._pending])):
            rows = sought[found.places]
            texts = [self.contents.items[row] for row in rows]
            measures = found.measures
            if measures is None:
                measures = np.zeros(len(rows), TEXT_MEASURES)
            # The oldest caches did not count the tokens, so there a text must be short by a wide margin.
            tokens = np.where(measures["tokens"] > 0, measures["tokens"], [1.5 * estimated_tokens(t) for t in texts])
            is_short = tokens <= found.about.get("max_tokens", self.settings.max_tokens)
            if self.settings.by_sentence:
                is_short &= [len(sentences_of(text)) < MIN_SENTENCES for text in texts]
            self.writer.add(rows[is_short].tolist(), found.vectors[is_short], measures[is_short])
            self.writer.about = found.about | {"max_tokens": MAX_TOKENS_READ}
            for row in rows[is_short].tolist():
                del self._pending[row]

    def _needs_model(self) -> bool:
        """What cannot be read is never in the cache, and is no reason to load a model."""
        for row in list(self._pending):
            if (fault := self.contents.fault_of(row)) is None:
                return True
            self.writer.fail({row: fault})
            del self._pending[row]
        return False

    def _loaded(self) -> Extractor:
        if self._shared.loaded is None or self._shared.loaded[0] != self._asked:
            self._shared.loaded = None  # two models need not be in memory together
            extractor = catalogue.build(self.recipe.extractor, self.device, self._asked.precision or "float32")
            if isinstance(extractor, TextExtractor):
                extractor.masked_phrases = self.recipe.masked_phrases
            if self.recipe.state:
                extractor.restore(self.recipe.state)
            self._shared.loaded = self._asked, extractor
        self.recipe = replace(self._asked, precision=self._shared.loaded[1].precision)
        return self._shared.loaded[1]

    def _encode(self, extractor: Extractor) -> None:
        rows_by_key: dict[str, list[int]] = {}
        for row, key in self._pending.items():
            rows_by_key.setdefault(key, []).append(row)
        # In the order in which they lie in their files.
        groups = sorted(rows_by_key.values(), key=lambda rows: self.contents.samples[rows[0]].stored or ())
        extractor.fit(list(self.contents.items.values()))
        items = [self.contents.items[rows[0]] for rows in groups]
        load = partial(self.contents.load, least_side=extractor.least_side)
        may_fork = self.device != "cpu" and self.contents.suits_workers
        for batch in extractor.stream(items, self.host.threads, load, may_fork):
            copies = [place for place, at in enumerate(batch.rows) for _ in groups[at]]
            measures = None if batch.measures is None else batch.measures[copies]
            failures = {row: reason for at, reason in batch.failures.items() for row in groups[at]}
            self.writer.add([row for at in batch.rows for row in groups[at]], batch.vectors[copies], measures)
            for place, windows in batch.windows.items():
                self.writer.add_windows(groups[batch.rows[place]], windows)
            self.writer.fail(failures)
            self._pace.step(self.recipe.view, len(copies) + len(failures))
        self.writer.about = extractor.facts()
