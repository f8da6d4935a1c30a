"""Check and time everything on a GPU, with no data and no download: python benchmarks/gpu.py [--simulated]

A part that fails does not stop the others. The simulated card only rehearses the parts, and its times mean nothing.
"""

import argparse
import os
import sys
import traceback
from contextlib import nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

TESTS = Path(__file__).absolute().parent.parent / "tests"


def _simulate_in_jobs(folder: Path) -> None:
    """The workflow's jobs are processes of their own, and find a card by asking nvidia-smi."""
    (folder / "sitecustomize.py").write_text(
        "import atexit, sys\n"
        "if any(f'corregen/{stage}-' in sys.orig_argv[-1] for stage in ('features', 'train')):\n"
        "    from simulated_card import simulated_card\n"
        "    (card := simulated_card()).__enter__()\n"
        "    atexit.register(card.__exit__, None, None, None)\n"
    )
    (folder / "nvidia-smi").write_text(
        "#!/bin/sh\ncase $1 in *free) echo 80000;; *cap) echo 9.0;; *) echo GPU-0;; esac"
    )
    (folder / "nvidia-smi").chmod(0o755)
    os.environ.update(PATH=f"{folder}{os.pathsep}{os.environ['PATH']}", PYTHONPATH=f"{folder}{os.pathsep}{TESTS}")
    os.environ.pop("CUDA_VISIBLE_DEVICES", None)


def main(folder: Path, is_small: bool) -> bool:
    # These ask for a card as they load, so the simulated one must be there first.
    from gpu_parts import parts
    from timing import Row, table_head, table_line

    print(table_head(), flush=True)
    all_ran = True
    for name, part in parts(folder, is_small).items():
        try:
            for row in part():
                is_check = row.target.startswith("check")
                all_ran &= not is_check or bool(row.is_met)
                print(table_line(Row(row.work, "ran", "", None) if is_small and not is_check else row), flush=True)
        except Exception as error:
            traceback.print_exc()
            print(table_line(Row(name, f"failed: {type(error).__name__}", "", False)), flush=True)
            all_ran = False
    return all_ran


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulated", action="store_true")
    is_simulated = parser.parse_args().simulated
    if not is_simulated and not torch.cuda.is_available():
        sys.exit("PyTorch sees no GPU; --simulated rehearses without one")
    sys.path.append(str(TESTS))
    from simulated_card import simulated_card

    with TemporaryDirectory() as scratch, simulated_card() if is_simulated else nullcontext():
        if is_simulated:
            _simulate_in_jobs(Path(scratch))
        sys.exit(not main(Path(scratch), is_simulated))
