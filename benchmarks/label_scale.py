"""The time and memory of `--check` on a large made-up set, of which a tenth of the labels are drawn anew.

OMP_NUM_THREADS=1 python benchmarks/label_scale.py [ROWS [CLASSES [WIDTH]]]
"""

import resource
import sys
import time

import numpy as np
from label_errors import Labelled, by_corregen, figures

from corregen.arrays import blocks


def main(n_rows: int = 1_000_000, n_classes: int = 1000, width: int = 384) -> None:
    random = np.random.default_rng(0)
    truth = random.integers(n_classes, size=n_rows)
    centres = random.standard_normal((n_classes, width), np.float32)
    images = np.empty((n_rows, width), np.float32)
    for rows in blocks(n_rows):
        images[rows] = centres[truth[rows]] + 3 * random.standard_normal((len(rows), width), np.float32)
    given = np.where(random.random(n_rows) < 0.1, random.permutation(truth), truth)
    labelled = Labelled("made up", [images], given.astype("U7"), truth.astype("U7"))
    start = time.process_time()
    found = by_corregen(labelled)
    print(f"{time.process_time() - start:.0f} CPU s")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{peak:.1f} GB at the peak, of which the embeddings are {images.nbytes / 2**30:.1f}")
    print({name: round(float(value), 3) for name, value in figures(labelled, found).items()})


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
