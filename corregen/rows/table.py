"""The table of rows: a line for each of the input's rows, in its order. Its index is the only number that a row has.

| column           | meaning                                                                        |
| `id`             | as a text                                                                      |
| `pair_image`     | the image's path, as it is shown                                               |
| `location`       | JSON, where that path does not lead to the image, as when it is in a tar file  |
| `pair_text`      | as the user wrote it                                                           |
| `label`          | the known class, which only scores                                             |
| `split`          | the input's own, if it has splits                                              |
| `picture_digest` | of the image's bytes, if they could be read                                    |
| `other_views`    | a digest of the further columns that views read, if there are any              |
| `digest`         | of the row's content. Only a row that is not in the sample has none            |
| `fault`          | why the row could not be read                                                  |

Each check adds columns of its own.
"""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from corregen.arrays import BLOCK, View, row_keys
from corregen.rows.vectors import subset
from extractors.sources.sample import Sample, storable
from extractors.sources.stored import Stored

TABLE_FILE = "rows.parquet"
"""The table in a results folder."""
JOINED_FILE = "rows.table"
"""The table in the cache, before any check has added to it."""
_DIGEST_LENGTH = 17


@dataclass(frozen=True)
class Rows:
    """Some lines of the table, and at the same positions their vectors."""

    table: pd.DataFrame
    views: Sequence[View]
    view_names: Sequence[str]
    kinds: Sequence[str | None]
    """What each view's extractor reads; None for precomputed embeddings."""
    root: Path = Path()
    """Where the images' paths start."""
    measures: np.ndarray | None = None
    """A record for each image, as `extractors.measures` takes them. A width of 0 marks one that was not measured."""
    scratch: Path | None = None
    """A folder with room for the images, if a check must unpack them."""

    def __len__(self) -> int:
        return len(self.table)

    def only(self, positions: np.ndarray) -> "Rows":
        measures = None if self.measures is None else self.measures[positions]
        views = [subset(view, positions) for view in self.views]
        return replace(self, table=self.table.iloc[positions], views=views, measures=measures)

    def with_columns(self, *columns: pd.DataFrame) -> "Rows":
        """These rows with further columns, which need not cover all of them."""
        aligned = [frame.reindex(self.table.index) for frame in columns]
        return replace(self, table=pd.concat([self.table, *aligned], axis=1))

    @cached_property
    def image_and_text_views(self) -> tuple[int | None, int | None]:
        """The positions of the first view of images and of the first view of texts.

        A precomputed view has no kind. With one or two views, and a table that has images or texts, the first view is
        taken to be the images', unless the other view's kind says otherwise.
        """
        kinds = self.kinds
        if list(kinds) == [None] and self.table["pair_image"].notna().any():
            return 0, None
        if len(kinds) == 2 and None in kinds and self.table[["pair_image", "pair_text"]].notna().any(axis=None):
            return (1, 0) if kinds[0] == "text" or kinds[1] == "image" else (0, 1)
        image_view = kinds.index("image") if "image" in kinds else None
        text_view = kinds.index("text") if "text" in kinds else None
        return image_view, text_view

    def image_file(self, row: int) -> Path | Stored | None:
        image = self.table.at[row, "pair_image"]
        location = self.table.at[row, "location"]
        if pd.notna(location):
            return Sample("", **json.loads(location)).image_file(self.root)
        return self.root / image if pd.notna(image) else None


def table_of(samples: Sequence[Sample], root: Path, encoding: str) -> pd.DataFrame:
    """The columns that the source gives."""

    def location(sample: Sample) -> str | None:
        is_plain = not sample.stored and (not sample.image or storable(sample.image) == sample.image)
        return None if is_plain else json.dumps({"image": sample.image, "stored": sample.stored})

    columns = {
        "id": [sample.id for sample in samples],
        "pair_image": [sample.image and storable(sample.image) for sample in samples],
        "location": list(map(location, samples)),
        "pair_text": [storable(sample.shown_text(root, encoding)) or None for sample in samples],
        "label": [sample.label for sample in samples],
        "split": [sample.split and storable(sample.split) for sample in samples],
        "picture_digest": [sample.image_digest for sample in samples],
    }
    if len(samples) and samples[0].others:
        columns["other_views"] = list(map(_digest_of_others, samples))
    return pd.DataFrame(columns, dtype="str")


def _digest_of_others(sample: Sample) -> str:
    contents = [other.image_digest or other.image or other.text for other in (sample.others or {}).values()]
    return hashlib.blake2b(json.dumps(contents).encode(), digest_size=8).hexdigest()


def content_digests(table: pd.DataFrame, precomputed_keys: np.ndarray) -> pd.Series:
    """A digest of each row's image and text. An image that is not at hand goes by its name and its embeddings.

    The digests start with a letter, so that no spreadsheet takes one for a number.
    """
    texts = table["pair_text"].fillna("")
    if "other_views" in table:
        texts += table["other_views"].fillna("")
    contents = zip(table["picture_digest"].fillna(""), table["pair_image"].fillna(""), texts, strict=True)
    digests = (
        "c" + hashlib.blake2b(f"{image_digest or (name, int(key))} {text}".encode(), digest_size=8).hexdigest()
        for (image_digest, name, text), key in zip(contents, precomputed_keys, strict=True)
    )
    return text_column(digests).set_axis(table.index)


def with_twins_numbered(digests: pd.Series, table: pd.DataFrame) -> pd.Series:
    """Rows of equal content get -2, -3 and so on, so that dropping a duplicate never comes to mean its original."""
    repeated = digests.index[digests.duplicated(keep=False)]
    twins = digests[in_id_order(table["id"][repeated])]
    numbers = twins.groupby(twins).cumcount() + 1
    endings = "-" + numbers[twins.duplicated()].astype("str")
    return digests + endings.reindex(digests.index, fill_value="")


def told_apart(rows: Rows) -> pd.Series:
    """The digests, with a further ending where rows of equal content differ in something else, such as their label.

    Twins are numbered by their ids, which sorting the input may swap. A decision must still find the one it was on.
    """
    table = rows.table
    twins = table.reindex(columns=["label", "split", "statement_key"])[has_twin(table["digest"])].astype("str")
    is_textless = table["pair_text"][twins.index].isna().to_numpy()
    for number, (view, kind) in enumerate(zip(rows.views, rows.kinds, strict=True)):
        if kind is None:  # the embeddings may be all that there is of a caption
            keys = row_keys(view)[table.index.get_indexer(twins.index)]
            twins[f"view {number}"] = np.where(is_textless, keys, np.uint64(0)).astype(str)
    variants = pd.Series("", twins.index, "str").str.cat(twins, sep="\x1f", na_rep="")
    contents = content_of(table["digest"][twins.index])
    variants = variants[variants.groupby(contents).transform("nunique") > 1]
    endings = pd.Series([f"-v{key >> 32:08x}" for key in hashes(variants).tolist()], variants.index, "str")
    return table["digest"] + endings.reindex(table.index, fill_value="")


def content_of(digests: pd.Series) -> pd.Series:
    """The digests without the endings that tell rows of equal content apart."""
    return digests.astype("str").str[:_DIGEST_LENGTH]


def has_twin(digests: pd.Series) -> pd.Series:
    """Whether another row has the same content."""
    contents = content_of(digests)
    return contents.isin(contents[digests.astype("str").str.len() > _DIGEST_LENGTH])


def unread_codes(table: pd.DataFrame) -> pd.Series:
    """The reason's code for each row that no check has seen."""
    codes = pd.Series(index=table.index, dtype="str")
    return codes.mask(table["fault"].notna(), "unreadable").mask(table["digest"].isna(), "unsampled")


def in_id_order(ids: pd.Series) -> np.ndarray:
    """The rows' numbers, with 9 before 10. Whatever is fitted sees them so, and the input's order cannot matter."""
    keys = pa.table({"digits": ids.str.len().where(ids.str.isdigit(), 0), "id": ids})
    return ids.index.to_numpy()[compute.sort_indices(keys, [(name, "ascending") for name in keys.column_names])]


def text_column(texts: Iterable[str | None]) -> pd.Series:
    """A column of the texts. It is made in blocks, since Python's strings would take several times the memory."""
    remaining = iter(texts)
    parts = []
    while block := list(islice(remaining, BLOCK)):
        parts.append(pa.array(block, pa.large_string()))
    return pd.Series(pa.chunked_array(parts, pa.large_string()).combine_chunks(), dtype="str")


def hashes(texts: pd.Series) -> np.ndarray:
    return hashes_of(texts.astype("str").fillna(""))


def hashes_of(texts: Iterable[str]) -> np.ndarray:
    """64 bits for each text, which are the same in every release."""
    return np.fromiter((hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts), "S8").view("<u8")


def places_of(names: Iterable[str], ids: pd.Series) -> np.ndarray:
    """Each name's position among the ids, or -1. Unlike pandas, this makes no object of each id."""
    places = compute.index_in(pa.array(names, pa.large_string()), pa.array(ids, pa.large_string()))
    return places.fill_null(-1).to_numpy().astype(np.int64)
