"""TF-IDF over the commonest words of the data set."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

from extractors.catalogue import TfidfSettings
from extractors.errors import ExtractionError, UnreadableError
from extractors.texts import TextExtractor


class Tfidf(TextExtractor):
    """Fitted on the first texts that it is given; later calls keep that vocabulary."""

    batch_size = 512

    def __init__(self, settings: TfidfSettings) -> None:
        self.vectorizer = TfidfVectorizer(max_features=settings.max_words, sublinear_tf=True, strip_accents="unicode")

    def fit(self, items: Sequence[Any]) -> None:
        if hasattr(self.vectorizer, "vocabulary_"):
            return
        try:
            self.vectorizer.fit(self._readable(items))
        except ValueError as error:
            raise ExtractionError("tfidf found no words in the texts; check the text column") from error

    def restore(self, state: Mapping[str, Any]) -> None:
        self.vectorizer.set_params(vocabulary=state["vocabulary"])
        self.vectorizer.idf_ = np.array(state["idf"])

    def encode(self, prepared: list[str]) -> np.ndarray:
        return self.vectorizer.transform(prepared).toarray()

    def facts(self) -> dict[str, Any]:
        words = self.vectorizer.get_feature_names_out().tolist()
        return {"state": {"vocabulary": words, "idf": self.vectorizer.idf_.tolist()}}

    def _readable(self, items: Sequence[Any]) -> Iterator[str]:
        for item in items:
            with suppress(UnreadableError):  # reported when it is encoded
                yield self.prepare(item)
