"""Recall and precision on junk and copies planted in real pairs: python benchmarks/junk_and_copies.py SCRATCH

The first run extracts the vectors of 240 planted pictures, and keeps them in the folder SCRATCH.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import planting
from planting import FILE_NAMES, NOTICE_CAPTIONS, SLOGANS, Pairs

from corregen.checks.issues import COPIES, ISSUES, JUNK, Issues
from corregen.checks.screen import Rows, screen
from extractors.images import read_image
from extractors.measures import measure

REPEATS = 12


def planted(name: str, scratch: Path) -> Pairs:
    """The table gains `fault`, and `original` for a planted copy. Junk takes the place of a side of a real pair."""
    real = planting.real_pairs(name)
    copies = planting.save_copies(real, scratch / name)
    notices, blanks = planting.save_notices(scratch / "notices"), planting.save_blanks(scratch / "blanks")
    junk = [path for paths in [*notices, blanks] for path in paths]
    vectors = dict(zip(real.table["path"], real.images, strict=True))
    vectors |= dict(zip(real.table["text"], real.texts, strict=True))
    vectors |= planting.extracted("siglip", list(copies.values()), scratch / f"{name}.npy")
    vectors |= planting.extracted("siglip", junk, scratch / "junk.npy")
    vectors |= planting.extracted("siglip-text", [*NOTICE_CAPTIONS, *SLOGANS, *FILE_NAMES], scratch / "texts.npy")

    # The first two notices keep the texts of the pairs that they replace.
    faults = [
        ("placeholder", paths[repeat % len(paths)], caption)
        for paths, caption in zip(notices, [None, None, *NOTICE_CAPTIONS], strict=True)
        for repeat in range(REPEATS)
    ]
    faults += [("blank", path, None) for path in blanks]
    faults += [("boilerplate", None, text) for text in SLOGANS * REPEATS + FILE_NAMES]
    table = real.table[["path", "text"]].assign(fault="", original=-1)
    free = np.random.default_rng(1).permutation(table.index.difference(list(copies)))
    for row, (fault, path, text) in zip(free, faults, strict=False):
        table.loc[row, ["fault", "path", "text"]] = fault, path or table["path"][row], text or table["text"][row]
    added = table.loc[list(copies)].assign(path=list(copies.values()), fault="copy", original=list(copies))
    table = pd.concat([table, added], ignore_index=True)
    return Pairs(table, *(np.stack([vectors[item] for item in table[side]]) for side in ("path", "text")))


def measured(paths: pd.Series) -> np.ndarray:
    return np.stack([measure(image, image.size) for image in map(read_image, paths)])


def scores(table: pd.DataFrame, issues: Issues, real_copies: np.ndarray) -> pd.DataFrame:
    """The set's own copies are neither planted nor false, and nor is junk that was missed and is called a copy."""
    is_junk = table["fault"].isin(JUNK).to_numpy()
    found = {"copy": issues.having(*COPIES) & ~real_copies & ~is_junk, "placeholder": issues.having("placeholder")}
    found |= {"boilerplate": issues.having("boilerplate"), "blank": issues.having("blank")}
    rows = {}
    for fault, marked in (found | {"any junk": issues.junk}).items():
        truth = is_junk if fault == "any junk" else (table["fault"] == fault).to_numpy()
        hits = (marked & truth).sum()
        rows[fault] = {"planted": truth.sum(), "recall": hits / truth.sum(), "precision": hits / max(marked.sum(), 1)}
    return pd.DataFrame.from_dict(rows, orient="index").round(3)


def growth() -> None:
    """Time on made-up ready vectors in 100 topics, of which one row in a hundred is a near copy."""
    for n_rows in (20_000, 200_000):
        random = np.random.default_rng(0)
        views = [random.standard_normal((n_rows, 768), np.float32) for _ in range(2)]
        for view in views:
            view += random.standard_normal((100, 768), np.float32)[np.arange(n_rows) % 100]
        n_copies = n_rows // 100
        views[0][-n_copies:] = views[0][:n_copies] + 0.2 * views[0][-n_copies:]
        views[1][-n_copies:] = views[1][:n_copies]
        start = time.process_time()
        found = screen(Rows(views, 0, 1, are_ready=True)).having(*COPIES)
        seconds, recall = time.process_time() - start, found[-n_copies:].mean()
        print(f"{n_rows:,} rows: {seconds:.1f} CPU seconds, recall {recall:.3f}, {found[:-n_copies].sum()} false")


def main(scratch: Path) -> None:
    for name in ("recipes5k", "flickr8k"):
        real, dirty = planting.real_pairs(name), planted(name, scratch)
        measures = [measured(pairs.table["path"]) for pairs in (real, dirty)]
        clean = screen(Rows([real.images, real.texts], 0, 1, real.table["text"].tolist(), measures[0]))
        real_copies = np.isin(np.arange(len(dirty.table)), np.flatnonzero(clean.having(*COPIES)))
        for mode in ("pictures and texts", "ready vectors and texts"):
            print(f"\n{name}, from {mode}")
            for pairs, own_measures in zip((real, dirty), measures, strict=True):
                texts, start = pairs.table["text"].tolist(), time.process_time()
                are_ready = "pictures" not in mode
                issues = screen(
                    Rows([pairs.images, pairs.texts], 0, 1, texts, None if are_ready else own_measures, are_ready)
                )
                if pairs is real:
                    counts = {issue: int(issues.having(issue).sum()) for issue in ISSUES}
                    print("as it is:", {issue: count for issue, count in counts.items() if count})
                else:
                    print(scores(pairs.table, issues, real_copies), f"\n{time.process_time() - start:.1f} CPU seconds")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
    growth()
