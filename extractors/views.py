"""The name of an extracted view: its extractor's, after the column that it reads if it names one, as in de:minilm."""

from collections.abc import Sequence


def view_name(column: str | None, extractor: str) -> str:
    return f"{column}:{extractor}" if column else extractor


def column_of(view: str) -> str | None:
    return view.rpartition(":")[0] or None


def extractor_of(view: str) -> str:
    return view.rpartition(":")[2]


def has_pairs(views: Sequence[str], kinds: Sequence[str | None]) -> bool:
    """One view, or views that are all made from one image or from one text, cannot be wrongly paired.

    `kinds` has what each view's extractor reads, and None for precomputed embeddings.
    """
    contents = {(kind, column_of(view)) for view, kind in zip(views, kinds, strict=True)}
    return len(views) > 1 and (None in kinds or len(contents) > 1)
