"""Whether bfloat16 pays on this machine's CPU. Once that is known, asking imports no PyTorch."""

import platform
import time
from importlib import metadata

import numpy as np
import platformdirs
from filelock import FileLock

from corregen.io.digests import digest
from corregen.io.storage import read_json, write_json

_LEAST_SPEED_UP = 1.3


def cpu_precision() -> str:
    """'bfloat16' or 'float32'.

    A CPU's flags do not tell which is faster, so both are timed. The answer is remembered per machine, so that a
    busy moment cannot change the results of a later run.
    """
    instructions = np.show_config("dicts")["SIMD Extensions"]
    machine = digest([platform.node(), platform.machine(), instructions, metadata.version("torch")])
    path = platformdirs.user_cache_path("corregen", ensure_exists=True) / f"precision-{machine}.json"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            pays = _LEAST_SPEED_UP * _product_seconds("bfloat16") < _product_seconds("float32")
            write_json(path, {"precision": "bfloat16" if pays else "float32"})
        return str(read_json(path)["precision"])


def _product_seconds(precision: str) -> float:
    import torch

    rows = torch.ones(256, 1024, dtype=getattr(torch, precision))
    weights = torch.ones(1024, 1024, dtype=rows.dtype)
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        torch.nn.functional.linear(rows, weights)
        seconds.append(time.perf_counter() - start)
    return min(seconds)
