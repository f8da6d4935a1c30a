"""Recall and precision on junk and copies planted in real pairs: python benchmarks/junk_and_copies.py SCRATCH

The first run extracts the vectors of 520 planted pictures, and keeps them in the folder SCRATCH. The checks are then
given SigLIP's vectors as ready ones, with the pictures on the disk and without.
"""

import io
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import planting
from PIL import Image
from planting import FILE_NAMES, NOTICE_CAPTIONS, SLOGANS, Pairs

from corregen.checks.duplicates import other_sets
from corregen.checks.evidence.comparison import Comparison
from corregen.checks.issues import DUPLICATES, JUNK, having, issue_names, shipped_reasons
from corregen.checks.screen import Checks
from corregen.io.digests import content_digest
from corregen.rows.table import Rows, table_of
from extractors.images import read_with_size
from extractors.measures import MEASURES, measure
from extractors.sources.sample import Sample

REPEATS = 12


def with_copies(name: str, real: Pairs, scratch: Path) -> Pairs:
    """The table gains `fault`, and `original` for a planted copy, which has its original's text."""
    copies = planting.save_copies(real, scratch / name)
    vectors = planting.extracted("siglip", copies["path"].tolist(), scratch / f"{name}.npy")
    added = copies.assign(text=real.table["text"], original=copies.index)
    table = pd.concat([real.table[["path", "text"]].assign(fault="", original=-1), added], ignore_index=True)
    return Pairs(table, np.r_[real.images, list(vectors.values())], np.r_[real.texts, real.texts[copies.index]])


def with_junk(real: Pairs, scratch: Path) -> Pairs:
    """Junk takes the place of a side of a real pair."""
    notices, blanks = planting.save_notices(scratch / "notices"), planting.save_blanks(scratch / "blanks")
    vectors = dict(zip([*real.table["path"], *real.table["text"]], [*real.images, *real.texts], strict=True))
    vectors |= planting.extracted("siglip", [path for own in [*notices, blanks] for path in own], scratch / "junk.npy")
    vectors |= planting.extracted("siglip-text", [*NOTICE_CAPTIONS, *SLOGANS, *FILE_NAMES], scratch / "texts.npy")
    # The first two notices keep the texts of the pairs that they replace.
    faults = [
        ("placeholder", paths[repeat % len(paths)], caption)
        for paths, caption in zip(notices, [None, None, *NOTICE_CAPTIONS], strict=True)
        for repeat in range(REPEATS)
    ]
    faults += [("blank", path, None) for path in blanks]
    faults += [("boilerplate", None, text) for text in SLOGANS * REPEATS + FILE_NAMES]
    table = real.table[["path", "text"]].assign(fault="")
    for row, (fault, path, text) in zip(np.random.default_rng(1).permutation(len(table)), faults, strict=False):
        table.loc[row, ["fault", "path", "text"]] = fault, path or table["path"][row], text or table["text"][row]
    return Pairs(table, *(np.stack([vectors[item] for item in table[side]]) for side in ("path", "text")))


def rows_of(pairs: Pairs, has_pictures: bool = True) -> Rows:
    samples, measures = [], np.zeros(len(pairs.table), MEASURES)
    for row, (path, text) in enumerate(pairs.table[["path", "text"]].to_numpy()):
        content = Path(path).read_bytes() if has_pictures and Path(path).exists() else None
        samples.append(Sample(str(row), path, text, image_digest=content and content_digest(content)))
        measures[row] = measure(*read_with_size(io.BytesIO(content), 256)) if content else measures[row]
    return Rows(table_of(samples, Path(), "utf-8"), [pairs.images, pairs.texts], "ab", [None, None], measures=measures)


def screened(rows: Rows) -> pd.DataFrame:
    start = time.process_time()
    rows = replace(rows, table=rows.table.assign(fault=None, digest="read"))
    found = Checks().screen(rows, np.arange(len(rows)))[0]
    if n_seen := np.count_nonzero(rows.measures["width"]):
        print(f"  {1000 * (time.process_time() - start) / n_seen:.1f} ms of CPU for each of {n_seen:,} pictures")
    return found


def report_copies(dirty: Pairs) -> None:
    """A pair of rows is truly of one photograph if one was made from the other, or they come from equal files."""
    found, table = screened(rows := rows_of(dirty)), dirty.table
    planted, groups = table[table["original"] >= 0], found["picture_group"]
    is_grouped = groups[planted.index].to_numpy() == groups[planted["original"]].to_numpy()
    best = found["duplicate_of"].fillna(rows.table["id"])
    left_out = best[planted.index].to_numpy() == best[planted["original"]].to_numpy()
    held_out = rows.only(np.flatnonzero(table["original"] < 0))
    copies = rows.only(planted.index.to_numpy())
    leaks = other_sets.leaks(copies, [("", Comparison(copies, held_out))])["leak_code"] == "leak"
    shares = pd.DataFrame({"grouped": is_grouped, "left out": left_out, "a leak": leaks})
    print(shares.groupby(planted["fault"]).mean().round(3))
    sources = rows.table["picture_digest"].fillna(rows.table["id"])[
        table["original"].where(table["original"] >= 0, table.index)
    ]
    n_pairs = [
        int((sizes * (sizes - 1) // 2).sum())
        for sizes in (groups.value_counts(), groups.groupby(sources.to_numpy()).value_counts())
    ]
    print(f"  precision of picture_group: {n_pairs[1] / n_pairs[0]:.3f} of {n_pairs[0]} pairs")
    unit = dirty.images / np.linalg.norm(dirty.images, axis=1, keepdims=True)
    close, is_true = np.triu(unit @ unit.T, 1), sources.to_numpy()[:, None] == sources.to_numpy()
    for limit in (0.9, 0.95):
        recall = (close[planted["original"], planted.index] > limit).mean()
        print(f"  a cosine over {limit} alone: recall {recall:.3f}, precision {is_true[close > limit].mean():.3f}")


def report_junk(dirty: Pairs) -> None:
    for has_pictures in (True, False):
        found, truth = screened(rows_of(dirty, has_pictures)), dirty.table["fault"]
        is_junk = having(found, *JUNK)
        n_lost = (is_junk & (truth == "")).sum()
        recalls = pd.Series(is_junk).groupby(truth).mean().drop("").round(3).to_dict()
        print(f"  {'with' if has_pictures else 'without'} pictures: {recalls}; {n_lost} true rows")


def growth(real: Pairs, scratch: Path) -> None:
    """One picture under one text, in as many different files."""
    (scratch / "repeats").mkdir(exist_ok=True)
    image, random = Image.open(real.table["path"][0]).convert("RGB"), np.random.default_rng(0)
    for count in (1000, 10_000):
        paths = [str(scratch / f"repeats/{number}.jpg") for number in range(count)]
        for number, path in enumerate(paths):
            image.resize((150 + number % 75,) * 2).save(path, quality=50 + number % 41, comment=str(number))
        images = real.images[0] + random.normal(0, 0.02 * real.images.std(), (count, real.images.shape[1]))
        table = pd.concat([real.table, pd.DataFrame({"path": paths, "text": real.table["text"][0]})], ignore_index=True)
        print(f"one picture {count:,} times")
        pairs = Pairs(
            table, np.r_[real.images, images.astype(np.float32)], real.texts[np.r_[: len(real.table), [0] * count]]
        )
        print(f"  {having(screened(rows_of(pairs)), *DUPLICATES).sum():,} are copies")


def main(scratch: Path, names: list[str]) -> None:
    for name in names or ("fashion", "flickr8k", "recipes5k"):
        print(f"{name}, as it is")
        found = screened(rows_of(real := planting.real_pairs(name)))
        print(
            " ",
            {issue: count for issue in issue_names(shipped_reasons()) if (count := int(having(found, issue).sum()))},
        )
        if name != "recipes5k":  # it has many crops of its own
            print(f"{name}, with copies")
            report_copies(with_copies(name, real, scratch))
        print(f"{name}, with junk")
        report_junk(with_junk(real, scratch))
    if not names:
        growth(planting.real_pairs("flickr8k"), scratch)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
