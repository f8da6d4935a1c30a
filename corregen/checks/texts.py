"""Judge each pair against its own kind of text, and look for a false sentence in each long one."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from corregen.arrays import View, blocks, has_all_views
from corregen.numeric.clustering import Clustering
from corregen.numeric.scaling import directions
from corregen.rows.table import Rows, text_column
from corregen.rows.vectors import StoredVectors
from corregen.trust.judge import Judge
from corregen.trust.texts import language_axes
from corregen.trust.texts.false_sentences import false_sentence
from corregen.trust.texts.kind_judge import LONG, MIN_PAIRS, KindJudge, Texts
from corregen.trust.texts.languages import ENGLISH, language_name, language_of
from corregen.trust.texts.ratios import Pairs
from extractors.sentences import MAX_TOKENS_READ, MIN_SENTENCES, estimated_tokens, is_list, sentences_of

# SigLIP reads 64 tokens and CLIP 77, and the estimate of a text's tokens is rough.
_TOKENS_SURELY_READ = 50
# A list or one long sentence is told by its start, unless it is as long as this.
_TOKENS_OF_A_LONG_TEXT = 128
_MIN_TRUST_FOR_SENTENCES = 0.5
_BLOCK_SIZE = 500
_ROWS_FOR_AXES = 5000
_MAX_LANGUAGES_NAMED = 5


class Judged(NamedTuple):
    clustering: Clustering
    columns: pd.DataFrame
    not_judged: list[str]
    """Sentences on the pairs that could not be judged, and what would help."""


def image_view(rows: Rows) -> int | None:
    """The position of the images' view. None unless the first two views are of images and of captions at hand."""
    is_image_and_text = set(rows.image_and_text_views) == {0, 1}
    return rows.image_and_text_views[0] if is_image_and_text and rows.table["pair_text"].notna().any() else None


def languages(rows: Rows) -> pd.Series:
    """The `language` column."""
    codes = (language_of(text) or None for text in rows.table["pair_text"].fillna(""))
    return text_column(codes).set_axis(rows.table.index)


def kinds_of(rows: Rows, codes: pd.Series) -> np.ndarray:
    """The name of each row's kind, from its language's code and its length."""
    is_long = np.fromiter(map(_is_long, rows.table["pair_text"].fillna("")), bool, len(rows))
    return (codes.fillna("") + np.where(is_long, LONG, "")).to_numpy(str)


def without_languages(rows: Rows, views: list[View]) -> list[View]:
    """The `views` of these rows that a method is to fit, less the directions that only tell the texts' languages."""
    of_images, text_view = rows.image_and_text_views
    if of_images is None or text_view is None:
        return views
    complete = np.flatnonzero(has_all_views(views) & rows.table["pair_text"].notna())
    if not len(complete):
        return views
    drawn = np.random.default_rng(0).permutation(complete)[:_ROWS_FOR_AXES]
    codes = languages(rows.only(drawn)).fillna("").tolist()
    projection = language_axes.without_languages(directions(views[of_images][drawn]), views[text_view][drawn], codes)
    return [replace(view, projection=projection) if index == text_view else view for index, view in enumerate(views)]


def texts_of(rows: Rows, codes: pd.Series) -> Texts:
    """The rows must have an `image_view`, and `codes` are their `languages`."""
    images, captions = (rows.views[view] for view in rows.image_and_text_views if view is not None)
    kinds = kinds_of(rows, codes)
    is_long = np.char.endswith(kinds, LONG)
    may_be_cut = np.zeros(len(rows), bool)
    for block in blocks(np.flatnonzero(is_long), _BLOCK_SIZE):
        limits = np.full(len(block), _TOKENS_SURELY_READ)
        limits[list(_windows(captions, block))] = MAX_TOKENS_READ
        may_be_cut[block] = [estimated_tokens(text) for text in rows.table["pair_text"].iloc[block]] > limits

    def read(positions: np.ndarray) -> Pairs:
        windows = _windows(captions, positions) if is_long[positions].any() else {}
        return Pairs.of(images[positions], captions[positions], windows)

    return Texts(kinds, may_be_cut, read)


def judged(judge: Judge | None, rows: Rows, clustering: Clustering) -> Judged:
    """Correct the common scorer's trust for the texts that it does not suit."""
    codes = languages(rows)
    columns = pd.DataFrame({"language": codes, "suspect_sentence": None, "text_code": None}, dtype="str")
    if judge is None or image_view(rows) is None:
        return Judged(clustering, columns, [])
    if judge.kinds is None:
        is_foreign = (codes.dropna() != ENGLISH).sum() > len(codes) / 2
        may_be_unread = is_foreign and not clustering.reliable and len(codes) >= MIN_PAIRS
        hints = [f"Most texts are not in English, so the encoder may be unable to read them. {_cure(rows)}"]
        return Judged(clustering, columns, hints if may_be_unread else [])
    assert clustering.trust is not None and clustering.blank is not None
    positions = np.flatnonzero(has_all_views(rows.views[:2]) & ~clustering.blank[:2].any(0))
    if not len(positions):
        return Judged(clustering, columns, [])
    paired = rows.only(positions)
    texts = texts_of(paired, codes.iloc[positions])
    scorer = judge.scorers[1]
    has_scorer = scorer.reliable and scorer.reference.contest is not None
    verdicts = judge.kinds.verdicts(texts, has_scorer)

    trust = clustering.trust.copy()
    trust[1, positions] = np.where(verdicts.is_common, trust[1, positions], verdicts.trust)
    is_judged = np.isfinite(trust[1, positions])
    margins = (scorer.margins * verdicts.is_common.sum() + verdicts.margins) / max(is_judged.sum(), 1)
    others = [other for view, other in judge.scorers.items() if view > 1]
    clustering = replace(
        clustering,
        trust=trust,
        rate_margins=np.mean([margins, *(other.margins for other in others)], axis=0),
        says_little=not is_judged.any() or not all(other.reliable for other in others),
    )

    is_described = np.char.endswith(texts.kinds, LONG) & (trust[1, positions] >= _MIN_TRUST_FOR_SENTENCES)
    sentences = _false_sentences(judge.kinds, paired, np.flatnonzero(is_described))
    cut = paired.table.index[~is_judged & texts.may_be_cut]
    unread = paired.table.index[~is_judged & ~texts.may_be_cut]
    columns.loc[sentences.index, "suspect_sentence"] = sentences
    columns.loc[sentences.index, "text_code"] = "suspect_sentence"
    columns.loc[cut, "text_code"] = "cut_text"
    columns.loc[unread, "text_code"] = "unread_text"
    return Judged(clustering, columns, _not_judged(rows, codes[unread], len(cut)))


def _is_long(text: str) -> bool:
    n_tokens = estimated_tokens(text)
    if n_tokens >= _TOKENS_OF_A_LONG_TEXT:
        return True
    min_sentences = 2 if n_tokens > _TOKENS_SURELY_READ else MIN_SENTENCES
    return len(sentences_of(text)) >= min_sentences


def _windows(captions: View, positions: np.ndarray) -> dict[int, np.ndarray]:
    return captions.windows(positions) if isinstance(captions, StoredVectors) else {}


def _false_sentences(kinds: KindJudge, rows: Rows, positions: np.ndarray) -> pd.Series:
    """For each of the rows at `positions` that has one, the false sentence as it is written in its text."""
    images, captions = (rows.views[view] for view in rows.image_and_text_views if view is not None)
    negatives = kinds.negatives._replace(images=kinds.negatives.images.astype(np.float32))
    found = {}
    for block in blocks(positions, _BLOCK_SIZE):
        image_vectors = directions(images[block])
        for place, windows in _windows(captions, block).items():
            sentences = sentences_of(rows.table["pair_text"].iloc[block[place]])
            if len(sentences) != len(windows):  # some share a window, or need several
                continue
            if is_list(sentences):  # an ingredient that cannot be seen is not false
                continue
            vectors = directions(windows.astype(np.float32))
            number = false_sentence(negatives, image_vectors[place], vectors, kinds.kinds[0].sharpness)
            if number is not None:
                found[rows.table.index[block[place]]] = sentences[number].strip()
    return pd.Series(found, dtype="str")


def _not_judged(rows: Rows, unread_languages: pd.Series, n_cut: int) -> list[str]:
    sentences = []
    if len(unread_languages):
        counts = Counter(unread_languages.fillna("")).most_common(_MAX_LANGUAGES_NAMED)
        named = ", ".join(f"{count:,} in {language_name(code)}" for code, count in counts)
        sentence = (
            f"Not judged, and kept: {named}, as far as the language can be told. These texts match their images "
            "hardly better than others. They may be wrong, or of a kind that the encoder cannot read, so look at them."
        )
        is_all_english = (unread_languages == ENGLISH).all()
        sentences.append(sentence if is_all_english else f"{sentence} {_cure(rows)}")
    if n_cut:
        sentences.append(
            f"Not judged, and kept: {n_cut:,} with a long text that may not have been read whole. "
            f"The views siglip2,siglip2-text read up to {MAX_TOKENS_READ:,} tokens."
        )
    return sentences


def _cure(rows: Rows) -> str:
    if "siglip2-text" in rows.view_names:
        return "Translations into English could be judged."
    return "The views siglip2,siglip2-text read more languages."
