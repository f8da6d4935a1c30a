"""CPU seconds to find cached embeddings: python benchmarks/cache_lookup.py ROWS [FOLDER]

The store has an entry for each 10,000 rows. The embeddings are narrow, so that the time is that of finding them and
not of the disk. A store in FOLDER is kept, and is used again.
"""

import multiprocessing
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from corregen.io.feature_file import writing_features
from corregen.io.vector_store import VectorStore

_ROWS_IN_ENTRY = 10_000


def fill(store: VectorStore, entries: list[np.ndarray]) -> None:
    path = store.folder.with_name("features.h5")
    for keys in entries:
        with writing_features(path, [""] * len(keys)) as writer:
            writer.add(range(len(keys)), np.ones((len(keys), 8)))
        store.add(path, np.arange(len(keys)), keys, {})


def look_up(name: str, store: VectorStore, shards: list[np.ndarray]) -> None:
    start = time.process_time()
    n_found = sum(len(found.places) for keys in shards for found in store.find(keys))
    print(f"{name}: {n_found:,} found in {time.process_time() - start:.1f} s of CPU", flush=True)


def main(n_rows: int, folder: Path) -> None:
    keys = np.random.default_rng(0).integers(2**63, size=n_rows, dtype=np.uint64)
    entries = np.array_split(keys, max(n_rows // _ROWS_IN_ENTRY, 1))
    store = VectorStore(folder / "store")
    if not store.folder.exists():
        fill(store, entries)
    cases = {"split anew into four shards": [keys[shard::4] for shard in range(4)], "in the same shards": entries}
    for name, shards in cases.items():
        # In a process of its own, which knows nothing of the store yet.
        process = multiprocessing.Process(target=look_up, args=[name, store, shards])
        process.start()
        process.join()


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(int(sys.argv[1]), Path(sys.argv[2] if sys.argv[2:] else scratch))
