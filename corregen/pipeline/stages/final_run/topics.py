"""Finish the final run's fit: name its clusters, group them into topics, and learn the captions' words."""

from pathlib import Path

from corregen.pipeline.core.embedded import read_embedded
from corregen.pipeline.core.fit import write_topics
from corregen.pipeline.core.screening import read_screening
from corregen.pipeline.planning.specs import TopicsSpec
from corregen.pipeline.stages.context import Context
from corregen.pipeline.stages.runs.inputs import load_fitted


def run(context: Context[TopicsSpec]) -> None:
    embedded = read_embedded(context.input("join"), Path(), with_measures=False)
    screening = read_screening(context.input("screen"))
    model, clustering, _ = load_fitted(context)
    write_topics(context.folder, embedded, screening, model, clustering, context.spec.text_extractor, context.about())
