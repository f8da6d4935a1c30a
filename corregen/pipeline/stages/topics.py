"""Name the final run's clusters, group them into topics, and find the pairs that are far from all of them."""

from typing import Any

import numpy as np

from corregen.arrays import has_all_views
from corregen.checks import broad_topics, names, off_topic
from corregen.checks.evidence.space import Space, sample
from corregen.checks.junk.recurring import are_in_joint_space
from corregen.io.storage import read_arrays, write_arrays
from corregen.io.table_files import read_table, write_table
from corregen.numeric.scaling import directions
from corregen.pipeline.logs import log
from corregen.pipeline.planning.specs import TopicsSpec
from corregen.pipeline.stages.context import Context
from corregen.pipeline.stages.inputs import load_fitted
from corregen.pipeline.stages.joined import PAIR_COLUMNS, load_rows
from corregen.rows.table import Rows
from corregen.rows.vectors import subset
from extractors import catalogue
from extractors.errors import ExtractionError
from extractors.texts import clean

# How many rows are read: in all, and at least for each cluster.
_READ, _READ_EACH = 6000, 30
_CHARACTERS = 600
_DRAWN_FOR_CENTRES = 20_000


def run(context: Context[TopicsSpec]) -> None:
    (rows, used), (model, clustering, _) = load_rows(context, columns=PAIR_COLUMNS), load_fitted(context)
    fitted = read_arrays(context.input("screen") / "issues.safetensors")[0]["fitted"]
    is_copy = read_table(context.input("screen") / "screened.table")[0]["duplicate_of"].notna()[fitted].to_numpy()
    trust = np.ones(len(fitted)) if clustering.pair_trust is None else np.nan_to_num(clustering.pair_trust)
    # By rank, so that it holds whatever the threshold, and even where few pairs are trusted.
    is_telling = (trust >= min(0.5, np.median(trust))) & ~is_copy & has_all_views(rows.views)[fitted]

    count, members = max(_READ_EACH, _READ // model.n_clusters_), []
    for is_member in (clustering.labels == cluster for cluster in range(model.n_clusters_)):
        members.append(sample(fitted[is_member & is_telling if is_telling[is_member].any() else is_member], count))
    phrases = _phrases(rows, members, context.spec.text_extractor)

    drawn = sample(np.flatnonzero(is_telling), _DRAWN_FOR_CENTRES)
    learnt = off_topic.learn(rows.only(fitted[drawn]), clustering.labels[drawn])
    learnt |= broad_topics.learn(rows, members, np.bincount(clustering.labels, minlength=model.n_clusters_))
    write_table(context.folder / "topics.table", off_topic.judge(rows.only(used), learnt))
    about = context.about(
        phrases=[[phrase.text for phrase in own] for own in phrases], names=names.unique_names(phrases)
    )
    write_arrays(context.folder / "topics.safetensors", learnt, about)


def _phrases(rows: Rows, members: list[np.ndarray], extractor: dict[str, Any] | None) -> list[list[names.Phrase]]:
    texts = [[clean(text[:_CHARACTERS]) for text in rows.table["pair_text"][own].fillna("")] for own in members]
    files = names.file_name_words([rows.table["pair_image"][own].fillna("").tolist() for own in members])
    phrases = names.distinctive_phrases(
        [list(map("\n".join, zip(*own, strict=True))) for own in zip(texts, files, strict=True)]
    )

    picture_view, text_view = rows.sides
    if extractor is None or picture_view is None or text_view is None:
        return phrases
    read = np.concatenate(members)
    pictures = Space(subset(rows.views[picture_view], read))
    if not are_in_joint_space(pictures, Space(subset(rows.views[text_view], read)), np.arange(len(read))):
        return phrases
    centres = np.stack([directions(rows.views[picture_view][own]).sum(0) for own in members])
    try:
        return names.ranked_by_images(phrases, centres, catalogue.build(extractor, "cpu", "float32"))
    except ExtractionError as error:  # the vectors may be in the cache while the model is out of reach
        log.warning(f"the clusters are named without the text model: {error}")
        return phrases
