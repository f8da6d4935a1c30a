import numpy as np

from corregen.io.feature_file import writing_features
from corregen.io.vector_store import VectorStore


def test_a_store_gives_each_keys_newest_embedding_that_is_still_there(tmp_path):
    random = np.random.default_rng(0)
    store = VectorStore(tmp_path / "store")
    entries = {}
    for number in random.permutation(25).tolist():
        keys = random.choice(200, 20, replace=False).astype(np.uint64) << np.uint64(56)
        with writing_features(tmp_path / "features.h5", [""] * 20) as writer:
            writer.add(range(20), np.c_[keys >> np.uint64(56), np.full(20, number)])
        store.add(tmp_path / "features.h5", np.arange(20), keys, {"number": number}, f"{number:02}")
        entries[number] = (keys >> np.uint64(56)).tolist()
        if number % 5 == 0:
            gone = max(entries)
            (store.folder / f"{gone:02}.h5").unlink()
            del entries[gone]

        newest = {key: entry for entry in sorted(entries) for key in entries[entry]}
        sought = random.integers(220, size=100)
        results = []
        for found in store.find(sought.astype(np.uint64) << np.uint64(56)):
            assert (found.vectors[:, 1] == found.about["number"]).all()
            results += zip(found.places.tolist(), found.vectors.tolist(), strict=True)
        assert sorted(results) == [(place, [key, newest[key]]) for place, key in enumerate(sought) if key in newest]
