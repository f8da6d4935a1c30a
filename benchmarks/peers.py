"""The labels beside cleanlab and the images' quality beside cleanvision, in one run.

OMP_NUM_THREADS=1 python benchmarks/peers.py [EMBEDDINGS]

`label_errors.py` and `quality.py` say what each needs.
"""

import os
import sys
from pathlib import Path

import label_errors
import quality

if __name__ == "__main__":
    data = Path(os.environ["CORREGEN_DATA"])
    print(label_errors.table(data, *map(Path, sys.argv[1:2])).to_string(na_rep=""), end="\n\n", flush=True)
    print(quality.table(data).to_string())
