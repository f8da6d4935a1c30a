"""Name the final run's clusters, and find the pairs that are far from all of them."""

import numpy as np

from corregen.arrays import with_prefix
from corregen.checks import names
from corregen.checks.curated import sides_of
from corregen.checks.recurring import share_a_space
from corregen.checks.space import Space, sample
from corregen.checks.topics import Topics
from corregen.io.storage import write_arrays
from corregen.pipeline.logs import log
from corregen.pipeline.planning.specs import TopicsSpec
from corregen.pipeline.stages.context import Context
from corregen.pipeline.stages.inputs import load_fitted, load_issues, load_samples, load_views
from extractors import catalogue
from extractors.errors import ExtractionError
from extractors.texts import clean

# How many rows are read: in all, and at least for each cluster.
_READ, _READ_EACH = 6000, 30
_CHARACTERS = 600


def run(context: Context[TopicsSpec]) -> None:
    (views, _), issues, (model, clustering, _) = load_views(context), load_issues(context), load_fitted(context)
    labels, trust = np.full(len(views[0]), -1), np.zeros(len(views[0]))
    labels[~issues.junk] = clustering.labels
    trust[~issues.junk] = 1 if clustering.pair_trust is None else clustering.pair_trust
    # By rank, so that it holds whatever the threshold, and even where few pairs are trusted.
    is_telling = (trust >= min(0.5, np.median(trust[~issues.junk]))) & ~issues.junk & (issues.duplicate_of < 0)

    count, members = max(_READ_EACH, _READ // model.n_clusters_), []
    for cluster in range(model.n_clusters_):
        rows = np.flatnonzero(labels == cluster)
        members.append(sample(rows[is_telling[rows]] if is_telling[rows].any() else rows, count))
    phrases = [[phrase.text for phrase in own] for own in _phrases(context, views, members)]

    arrays = {"is_far": np.zeros(len(labels), bool)}
    if topics := Topics.of(views, labels, np.flatnonzero(is_telling)):
        arrays = {"is_far": topics.is_far(views)} | with_prefix("topics", topics._asdict())
    about = context.about(phrases=phrases, names=names.unique_names(phrases))
    write_arrays(context.folder / "topics.safetensors", arrays, about)


def _phrases(
    context: Context[TopicsSpec], views: list[np.ndarray], members: list[np.ndarray]
) -> list[list[names.Phrase]]:
    samples, source, extractor = load_samples(context), context.source(), context.spec.text_extractor
    texts = [[clean(samples[r].shown_text(source.root, source.encoding)[:_CHARACTERS]) for r in own] for own in members]
    files = names.file_name_words([[samples[row].image or "" for row in rows] for rows in members])
    phrases = names.distinctive_phrases(
        [list(map("\n".join, zip(*own, strict=True))) for own in zip(texts, files, strict=True)]
    )

    picture_view, text_view = sides_of(context.spec.kinds, samples)
    if extractor is None or picture_view is None or text_view is None:
        return phrases
    pictures = Space(views[picture_view])
    if not share_a_space(pictures, Space(views[text_view]), np.concatenate(members)):
        return phrases
    centres = np.stack([pictures.directions(rows).sum(0) for rows in members])
    try:
        return names.ranked_by_pictures(phrases, centres, catalogue.build(extractor, "cpu", "float32"))
    except ExtractionError as error:  # the vectors may be in the cache while the model is out of reach
        log.warning(f"the clusters are named without the text model: {error}")
        return phrases
