"""Memory and time of the curator's commands on precomputed embeddings: python benchmarks/precomputed.py ROWS...

The data is synthetic: a Parquet table of ids, addresses and captions, and two .npy files of float16 vectors,
with 10 classes, 10 % wrong pairs and some junk.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
from collections import Counter
from contextlib import chdir
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

_CLASSES, _LATENT, _SHARD = 10, 32, 10_000
_GIVEN = "pairs.parquet --vectors img.npy,txt.npy"
_LINES = {
    "cluster": f"{_GIVEN} --clusters {_CLASSES} --method {{method}} --out run",
    "search": "run --like 000000001 --top 3",
    "export": "run --to clean.parquet",
    "predict": f"run {_GIVEN} --out checked.csv",
}


def write_input(n_rows: int, width: int) -> None:
    import pandas as pd

    random = np.random.default_rng(0)
    classes, mixings = random.normal(size=(_CLASSES, _LATENT)), random.normal(size=(2, _LATENT, width))
    files = [np.lib.format.open_memmap(f"{name}.npy", "w+", np.float16, (n_rows, width)) for name in ("img", "txt")]
    for start in range(0, n_rows, _SHARD):
        count = min(_SHARD, n_rows - start)
        shown = classes[random.integers(_CLASSES, size=count)] + random.normal(size=(count, _LATENT))
        said = np.where(random.random((count, 1)) < 0.1, random.permutation(shown), shown)
        for file, latent, mixing in zip(files, (shown, said), mixings, strict=True):
            signal = (latent + 0.5 * random.normal(size=latent.shape)).astype(np.float32) @ mixing.astype(np.float32)
            file[start : start + count] = signal + 4 * random.standard_normal(signal.shape, np.float32)
    words = ["".join(letters) for letters in random.choice(list("abcdefghiklmnoprstu"), (5000, 6))]
    captions = [" ".join(words[word] for word in own) for own in random.integers(5000, size=(n_rows, 10)).tolist()]
    captions[::1000] = ["IMG_1234.jpg"] * len(captions[::1000])
    ids = [f"{row:09}" for row in range(n_rows)]
    urls = [f"https://example.org/{key}.jpg" for key in ids]
    pd.DataFrame({"key": ids, "url": urls, "caption": captions}).to_parquet("pairs.parquet")


def measured(line: str) -> str:
    with subprocess.Popen([Path(sys.executable).with_name("corregen"), *line.split()]) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"corregen {line} failed")
    return f"{line.split()[0]} {usage.ru_maxrss * 1024 / 1e9:.2f} GB, {usage.ru_utime + usage.ru_stime:.0f} s of CPU"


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
            # In a process of its own, since a child's peak memory starts at its parent's.
            writer = multiprocessing.Process(target=write_input, args=[count, arguments.width])
            writer.start()
            writer.join()
            for name in arguments.only:
                print(
                    f"{count:,} rows: {measured(f'{name} {_LINES[name]}'.format(method=arguments.method))}", flush=True
                )
            print(f"seconds by stage: {stage_seconds()}", flush=True)
