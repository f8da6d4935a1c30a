"""One view of some samples, whose contents are looked up in the cache or else extracted."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import compress
from pathlib import Path

import numpy as np

from corregen.io.digests import FileDigests
from corregen.io.feature_file import OK, FeatureWriter
from corregen.io.vector_store import Found, VectorStore
from corregen.migrations.embeddings import adopt_old_files, current_measures, earlier_keys, most_tokens
from corregen.nn.cpu_precision import cpu_precision
from corregen.numeric.devices import resolve_device
from corregen.pipeline.datasets.contents import Contents, as_numbers
from corregen.pipeline.datasets.pace import Pace
from corregen.pipeline.datasets.recipes import Recipe
from corregen.pipeline.datasets.shared_work import SharedWork
from corregen.pipeline.logs import log, progress_bar
from corregen.pipeline.settings.host import Host
from extractors import catalogue
from extractors.base import Extractor
from extractors.sentences import MAX_TOKENS_READ, MIN_SENTENCES, sentences_of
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
        self.settings = catalogue.settings_of(recipe.extractor)
        self.device = "cpu"
        if self.settings.neural:
            self.device, precision = _device_and_precision(host.device, recipe.precision or "auto")
            recipe = replace(recipe, precision=precision)
        self.host = host
        self.writer = writer
        self._asked = recipe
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
        adopt_old_files(self.host.vectors_dir)
        self._pending = dict(self.contents.keys)
        self._stored = self._take(self.contents.keys)
        other_keys = earlier_keys(self.contents, file_digest)
        for keys in other_keys:
            self._take(keys)
        if self._reads_windows:
            for keys in (self.contents.keys, *other_keys):
                self._take_short_texts(keys)
        if self._needs_model() and self._loading_changes_store():
            self.recall(file_digest)
            return
        n_cached = self.writer.status.count(OK)
        if n_cached:
            log.info(f"{n_cached} of {len(self.writer.ids)} vectors were in the cache")

    def extract(self) -> None:
        """Embed what the cache lacked, and complete the writer's description."""
        extractor = self._loaded() if self._needs_model() else None
        self._pace.resume(self.recipe.view, len(self.writer.ids) - len(self._pending))
        if extractor is not None:
            self._encode(extractor)
        if self.settings.reads == "image":
            self._measure()
        if self.settings.neural and not self.writer.about:  # nothing could be read
            self.writer.about = {"model_revision": self.settings.cached_revision(), "precision": self.recipe.precision}
        self.writer.state = self.writer.about.pop("state", {})
        self._count_truncated()

    def store(self, path: Path) -> None:
        """Offer the new embeddings in the finished file to later jobs."""
        rows = [row for row in self._embedded_rows() if row not in self._stored]
        if not rows:
            return
        facts = {key: value for key, value in self.writer.about.items() if key not in ("spec", "versions")}
        keys = as_numbers([self.contents.keys[row] for row in rows])
        self._store(self.contents.keys).add(path, np.array(rows), keys, facts | {"state": self.writer.state})

    def _loading_changes_store(self) -> bool:
        """Loading may fetch the model, or a newer one, or fall back to another precision."""
        revision = self.settings.cached_revision()
        recipe = self.recipe
        self._loaded()
        return self.settings.cached_revision() != revision or self.recipe != recipe

    def _count_truncated(self) -> None:
        """The count is left out unless every text's tokens are known."""
        about = self.writer.about
        measures = self.writer.measures
        about.pop("truncated_texts", None)
        if "max_tokens" in about and measures is not None and measures["tokens"][self._embedded_rows()].all():
            about["truncated_texts"] = int((measures["tokens"] > about["max_tokens"]).sum())

    def _measure(self) -> None:
        """Give every embedded image its measures. One that was cached without them is decoded once more."""
        keys = self.contents.keys
        decoded = self.contents.measures
        written = self.writer.measures
        rows = [row for row in self._embedded_rows() if written is None or not written["width"][row]]
        measured_row = {keys[row]: row for row in rows if decoded["width"][row]}
        to_decode = {keys[row]: row for row in rows if keys[row] not in measured_row}
        with ThreadPoolExecutor(self.host.threads) as pool:
            decoding = pool.map(self.contents.fault_of, to_decode.values())
            faults = list(progress_bar("images measured", decoding, total=len(to_decode)))
        measured_row |= to_decode
        self.writer.add_measures(rows, decoded[[measured_row[keys[row]] for row in rows]])
        # They are stored again with their measures.
        undecodable = set(compress(to_decode, faults))
        self._stored -= {row for row in rows if keys[row] not in undecodable}

    def _embedded_rows(self) -> list[int]:
        return [row for row, status in enumerate(self.writer.status) if status == OK]

    def _store(self, keys: Mapping[int, str]) -> VectorStore:
        return self.recipe.store(self.host.vectors_dir, self.settings.cached_revision(), keys.values())

    def _cached(self, store: VectorStore, keys: Mapping[int, str]) -> Iterator[tuple[np.ndarray, Found]]:
        """What the store has of the pending rows, entry by entry, with those rows."""
        sought = np.array(list(self._pending), int)
        for found in store.find(as_numbers([keys[row] for row in self._pending])):
            yield sought[found.places], found

    def _take(self, keys: Mapping[int, str]) -> set[int]:
        """Write the pending rows that the store has under these keys, and return them."""
        taken: set[int] = set()
        for rows, found in self._cached(self._store(keys), keys):
            is_valid = np.ones(len(rows), bool)
            measures = found.measures
            if measures is not None:
                is_valid = ~self.contents.look_otherwise(rows, measures)
                measures = current_measures(measures[is_valid], self.settings.reads)
            valid_rows = rows[is_valid].tolist()
            self.writer.add(valid_rows, found.vectors[is_valid], measures)
            for place, windows in found.windows.items():
                self.writer.add_windows([int(rows[place])], windows)
            self.writer.about = found.about
            taken.update(valid_rows)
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
        for rows, found in self._cached(store, keys):
            texts = [self.contents.items[row] for row in rows]
            measures = np.zeros(len(rows), TEXT_MEASURES) if found.measures is None else found.measures
            is_short = most_tokens(measures, texts) <= found.about.get("max_tokens", self.settings.max_tokens)
            if self.settings.by_sentence:
                is_short &= [len(sentences_of(text)) < MIN_SENTENCES for text in texts]
            self.writer.add(rows[is_short].tolist(), found.vectors[is_short], measures[is_short])
            self.writer.about = found.about | {"max_tokens": MAX_TOKENS_READ}
            for row in rows[is_short].tolist():
                del self._pending[row]

    def _needs_model(self) -> bool:
        """What cannot be read is never in the cache, and is no reason to load a model."""
        for row in list(self._pending):
            fault = self.contents.fault_of(row)
            if fault is None:
                return True
            self.writer.fail({row: fault})
            del self._pending[row]
        return False

    def _loaded(self) -> Extractor:
        shared = self._shared
        if shared.extractor is None or shared.recipe != self._asked:
            shared.extractor = None  # two models need not be in memory together
            shared.extractor = self._built()
            shared.recipe = self._asked
        self.recipe = replace(self._asked, precision=shared.extractor.precision)
        return shared.extractor

    def _built(self) -> Extractor:
        extractor = catalogue.build(self.recipe.extractor, self.device, self._asked.precision or "float32")
        if isinstance(extractor, TextExtractor):
            extractor.masked_phrases = self.recipe.masked_phrases
        if self.recipe.state:
            extractor.restore(self.recipe.state)
        return extractor

    def _encode(self, extractor: Extractor) -> None:
        rows_by_key: dict[str, list[int]] = {}
        for row, key in self._pending.items():
            rows_by_key.setdefault(key, []).append(row)
        # The rows of each content, in the order in which the contents lie in their files.
        groups = sorted(rows_by_key.values(), key=lambda rows: self.contents.samples[rows[0]].stored or ())
        extractor.fit(list(self.contents.items.values()))
        items = [self.contents.items[rows[0]] for rows in groups]
        load = partial(self.contents.load, least_side=extractor.least_side)
        may_fork = self.device != "cpu" and self.contents.suits_workers
        for batch in extractor.stream(items, self.host.threads, load, may_fork):
            batch_groups = [groups[item] for item in batch.rows]
            rows = [row for group in batch_groups for row in group]
            places = [place for place, group in enumerate(batch_groups) for _ in group]
            self.writer.add(rows, batch.vectors[places], None if batch.measures is None else batch.measures[places])
            for place, windows in batch.windows.items():
                self.writer.add_windows(batch_groups[place], windows)
            failures = {row: reason for item, reason in batch.failures.items() for row in groups[item]}
            self.writer.fail(failures)
            self._pace.step(self.recipe.view, len(rows) + len(failures))
        self.writer.about = extractor.facts()


def _device_and_precision(device_name: str, precision: str) -> tuple[str, str]:
    """What the config's choices come to for a network on this machine."""
    # Cached embeddings and converted networks need no PyTorch. Only it can tell whether a Mac's GPU works.
    if sys.platform != "darwin" and resolve_device(device_name) == "cpu":
        return "cpu", cpu_precision() if precision == "auto" else precision
    import torch

    from corregen.nn.hardware import choose_device, choose_precision
    from extractors.gpu_probe import extraction_device

    device = torch.device(extraction_device()) if device_name == "auto" else choose_device(device_name)
    return str(device), choose_precision(precision, device)
