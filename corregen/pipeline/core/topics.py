"""Name the clusters, group them into topics, and learn how far from all of them a pair may lie."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from corregen.arrays import Arrays, has_all_views
from corregen.checks import broad_topics, names, off_topic
from corregen.checks.evidence.space import Space, sample
from corregen.checks.junk.recurring import are_in_joint_space
from corregen.numeric.clustering import Clustering
from corregen.numeric.scaling import directions
from corregen.pipeline.core.screening import Screening
from corregen.pipeline.logs import log
from corregen.rows.table import Rows
from corregen.rows.vectors import subset
from extractors.errors import ExtractionError
from extractors.queries import embed_texts
from extractors.texts import clean

_ROWS_READ = 6000
_MIN_ROWS_READ_PER_CLUSTER = 30
_MAX_CHARACTERS = 600
_ROWS_FOR_CENTRES = 20_000


class Description(NamedTuple):
    names: list[str]
    phrases: list[list[str]]
    learnt: Arrays


def describe_clusters(
    rows: Rows, screening: Screening, clustering: Clustering, n_clusters: int, text_extractor: dict[str, Any] | None
) -> Description:
    """`text_extractor` is the network that ranks the phrases, if it turns out to share a space with the images."""
    fitted = screening.fitted
    is_duplicate = screening.columns["duplicate_of"].notna()[fitted].to_numpy()
    trust = np.ones(len(fitted)) if clustering.pair_trust is None else np.nan_to_num(clustering.pair_trust)
    # By rank, so that it holds whatever the threshold, and even where few pairs are trusted.
    is_trusted = trust >= min(0.5, np.median(trust))
    is_typical = is_trusted & ~is_duplicate & has_all_views(rows.views)[fitted]

    n_read = max(_MIN_ROWS_READ_PER_CLUSTER, _ROWS_READ // n_clusters)
    members = []
    for cluster in range(n_clusters):
        is_member = clustering.labels == cluster
        if is_typical[is_member].any():
            is_member &= is_typical
        members.append(sample(fitted[is_member], n_read))
    phrases = _phrases(rows, members)
    if text_extractor is not None:
        phrases = _ranked_by_images(phrases, rows, members, text_extractor)

    drawn = sample(np.flatnonzero(is_typical), _ROWS_FOR_CENTRES)
    learnt = off_topic.learn(rows.only(fitted[drawn]), clustering.labels[drawn])
    learnt |= broad_topics.learn(rows, members, np.bincount(clustering.labels, minlength=n_clusters))
    texts = [[phrase.text for phrase in of_cluster] for of_cluster in phrases]
    return Description(names.unique_names(phrases), texts, learnt)


def _phrases(rows: Rows, members: list[np.ndarray]) -> list[list[names.Phrase]]:
    """From the captions and the file names of each cluster's `members`."""
    file_words = names.file_name_words([rows.table["pair_image"][some].fillna("").tolist() for some in members])
    documents = []
    for some, of_files in zip(members, file_words, strict=True):
        captions = [clean(text[:_MAX_CHARACTERS]) for text in rows.table["pair_text"][some].fillna("")]
        documents.append([f"{caption}\n{of_file}" for caption, of_file in zip(captions, of_files, strict=True)])
    return names.distinctive_phrases(documents)


def _ranked_by_images(
    phrases: list[list[names.Phrase]], rows: Rows, members: list[np.ndarray], extractor: dict[str, Any]
) -> list[list[names.Phrase]]:
    image_view, text_view = rows.image_and_text_views
    if image_view is None or text_view is None:
        return phrases
    all_members = np.concatenate(members)
    images = Space(subset(rows.views[image_view], all_members))
    texts = Space(subset(rows.views[text_view], all_members))
    if not are_in_joint_space(images, texts, np.arange(len(all_members))):
        return phrases
    centres = np.stack([directions(rows.views[image_view][some]).sum(0) for some in members])
    try:
        return names.ranked_by_images(phrases, centres, partial(embed_texts, extractor))
    except ExtractionError as error:  # the embeddings may be in the cache while the model is out of reach
        log.warning(f"the clusters are named without the text model: {error}")
        return phrases
