"""Memory and time of the curator's commands on precomputed embeddings: python benchmarks/precomputed.py ROWS...

The data is synthetic: a Parquet table of ids, addresses and captions, and two .npy files of float16 vectors,
with 10 classes, 10 % wrong pairs and some junk.
"""

import argparse
import os
from collections import Counter
from contextlib import chdir
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from cpu_time import in_another_process, usage_of_corregen

_CLASSES, _LATENT, _SHARD = 10, 32, 10_000
_GIVEN = "pairs.parquet --vectors img.npy,txt.npy"
_LINES = {
    "cluster": f"{_GIVEN} --clusters {_CLASSES} --method {{method}} --out run",
    "search": "run --like 000000001 --top 3",
    "export": "run --to clean.parquet",
    "predict": f"run {_GIVEN} --out checked.csv",
}


def write_input(n_rows: int, width: int, has_labels: bool = False) -> None:
    """With `has_labels`, the column `group` names each row's class. A twentieth of those are shuffled."""
    import pandas as pd

    random = np.random.default_rng(0)
    classes, mixings = random.normal(size=(_CLASSES, _LATENT)), random.normal(size=(2, _LATENT, width))
    files = [np.lib.format.open_memmap(f"{name}.npy", "w+", np.float16, (n_rows, width)) for name in ("img", "txt")]
    labels = np.empty(n_rows, int)
    for start in range(0, n_rows, _SHARD):
        count = min(_SHARD, n_rows - start)
        labels[start : start + count] = random.integers(_CLASSES, size=count)
        shown = classes[labels[start : start + count]] + random.normal(size=(count, _LATENT))
        said = np.where(random.random((count, 1)) < 0.1, random.permutation(shown), shown)
        for file, latent, mixing in zip(files, (shown, said), mixings, strict=True):
            signal = (latent + 0.5 * random.normal(size=latent.shape)).astype(np.float32) @ mixing.astype(np.float32)
            file[start : start + count] = signal + 4 * random.standard_normal(signal.shape, np.float32)
    words = ["".join(letters) for letters in random.choice(list("abcdefghiklmnoprstu"), (5000, 6))]
    captions = [" ".join(words[word] for word in own) for own in random.integers(5000, size=(n_rows, 10)).tolist()]
    captions[::1000] = ["IMG_1234.jpg"] * len(captions[::1000])
    ids = [f"{row:09}" for row in range(n_rows)]
    urls = [f"https://example.org/{key}.jpg" for key in ids]
    table = pd.DataFrame({"key": ids, "url": urls, "caption": captions})
    if has_labels:
        labels[::20] = random.permutation(labels[::20])
        table["group"] = np.array(words)[labels]
    table.to_parquet("pairs.parquet")


def stage_seconds() -> dict[str, int]:
    """Of `cluster`, from the first and the last line of each job's log."""
    seconds: Counter[str] = Counter()
    for log in sorted(Path("cache/pairs").glob("*/*/*.log"), key=os.path.getmtime):
        lines = log.read_text().splitlines()
        start, end = (datetime.fromisoformat(line[:23]) for line in (lines[0], lines[-1]))
        seconds[log.stem] += (end - start).total_seconds()
    return {stage: round(own) for stage, own in seconds.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="+", type=int)
    parser.add_argument("--width", type=int, default=768)
    parser.add_argument("--only", nargs="+", choices=list(_LINES), default=list(_LINES))
    parser.add_argument("--method", default="pair-mixture")
    parser.add_argument("--keep", type=Path, help="work in this folder, and leave the results there")
    arguments = parser.parse_args()
    for count in arguments.rows:
        with TemporaryDirectory() as scratch, chdir(arguments.keep or scratch):
            in_another_process(write_input, count, arguments.width)
            for name in arguments.only:
                usage = usage_of_corregen(f"{name} {_LINES[name]}".format(method=arguments.method))
                print(f"{count:,} rows, {name}: {usage}", flush=True)
            print(f"seconds by stage: {stage_seconds()}", flush=True)
