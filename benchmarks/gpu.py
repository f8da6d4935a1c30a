"""Check and time the work on a GPU: python benchmarks/gpu.py [PART...]

It downloads nothing, since networks with random weights are as slow as trained ones. A part that fails does not stop
the others.
"""

import argparse
import sys
import traceback
from pathlib import Path
from tempfile import TemporaryDirectory

import gpu_extraction
import gpu_methods
import gpu_workflow
import torch
from timing import Row, table_head, table_line

PARTS = {
    "agreement": gpu_methods.agreement,
    "training": gpu_methods.training,
    "baseline": gpu_methods.baseline,
    "extraction": gpu_extraction.extraction,
    "headline": gpu_workflow.headline,
}


def run_part(name: str, folder: Path) -> bool:
    """Whether it ran, and its checks of the results held. A missed speed is no failure."""
    has_passed = True
    try:
        for row in PARTS[name](folder):
            print(table_line(row), flush=True)
            if row.target.startswith("check") and not row.is_met:
                has_passed = False
    except Exception as error:
        traceback.print_exc()
        print(table_line(Row(name, f"failed: {type(error).__name__}", "", False)), flush=True)
        return False
    return has_passed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; all by default")
    names = parser.parse_args().parts or list(PARTS)
    if unknown := set(names) - set(PARTS):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    if not torch.cuda.is_available():
        sys.exit("PyTorch sees no GPU")
    print(table_head(), flush=True)
    with TemporaryDirectory() as scratch:
        outcomes = [run_part(name, Path(scratch)) for name in names]
    sys.exit(not all(outcomes))
