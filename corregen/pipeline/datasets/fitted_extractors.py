"""Fit an extractor such as TF-IDF without the held-out rows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

from corregen.pipeline.datasets.contents import Contents
from corregen.pipeline.datasets.recipes import Recipe
from corregen.rows.holdout import is_held_out, items_of
from corregen.rows.table import table_of
from extractors import catalogue
from extractors.sources.base import Source
from extractors.sources.sample import Sample
from extractors.texts import TextExtractor


def fitted_on_training_rows(
    recipe: Recipe, source: Source, samples: Sequence[Sample], holdout: float, anchor_kind: str | None
) -> Recipe:
    """The recipe with the state that its extractor learns from the rows that are not held out."""
    table = table_of(samples, source.root, source.encoding)
    training = list(compress(samples, ~is_held_out(table["id"], items_of(table, anchor_kind), holdout)))
    extractor = catalogue.build(recipe.extractor, "cpu", "float32")
    if isinstance(extractor, TextExtractor):
        extractor.masked_phrases = recipe.masked_phrases
    contents = Contents(catalogue.settings_of(recipe.extractor).reads, source, training, recipe.column)
    extractor.fit(list(contents.items.values()))
    return replace(recipe, state=extractor.facts()["state"])
