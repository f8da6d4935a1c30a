"""How long a curator waits, in CPU seconds: python benchmarks/waiting.py [--checkout OTHER] [--rows 500000]

The small cases use 438 products of $CORREGEN_DATA/fashion, whose SigLIP embeddings are extracted first and not timed.
The large one is the synthetic table of precomputed.py. Give several runs the same --work folder to make both once.
"""

import argparse
import compileall
import multiprocessing
import os
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from precomputed import write_input

_N_PRODUCTS = 438
_WIDTH = 768
_CLUSTER = "cluster shop.csv --views siglip,siglip-text --out shop"
_SMALL_CASES = {
    "the first cluster": _CLUSTER,
    "the same again": _CLUSTER,
    "with another threshold": f"{_CLUSTER} --threshold 0.4",
    "predict for one row": "predict shop one.csv",
    "predict for one row that must be extracted": "predict shop new.csv",
}
_LARGE_CASE = "cluster pairs.parquet --vectors img.npy,txt.npy --clusters 10 --method pair-mixture --out run"
# It reports the number of our source files that the command has loaded.
_PROGRAM = """
import atexit, sys
from corregen.cli import main
def count():
    ours = [module for name, module in sys.modules.items() if name.partition(".")[0] in ("corregen", "extractors")]
    print(sum(not module.__file__.endswith("__init__.py") for module in ours), file=open("n_files.txt", "w"))
atexit.register(count)
main()
"""


def measured(checkout: Path, line: str) -> str:
    command = [sys.executable, "-c", _PROGRAM, *line.split()]
    environment = os.environ | {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1"}
    with Path("output.txt").open("w") as output:
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"corregen {line} failed:\n{Path('output.txt').read_text()}")
    seconds = usage.ru_utime + usage.ru_stime
    gigabytes = usage.ru_maxrss * 1024 / 1e9
    return f"{seconds:.1f} s, {gigabytes:.2f} GB, {Path('n_files.txt').read_text().strip()} source files"


def write_products(fashion: Path) -> None:
    import pandas as pd

    products = pd.read_csv(fashion / "products.csv", dtype=str)
    products["image"] = [str(fashion / path) for path in products["image"]]
    products = products[products["image"].map(os.path.exists)].sample(frac=1, random_state=0)
    products[:_N_PRODUCTS].to_csv("shop.csv", index=False)
    products[:1].to_csv("one.csv", index=False)
    products[_N_PRODUCTS : _N_PRODUCTS + 1].to_csv("new.csv", index=False)


def in_another_process(function: object, *arguments: object) -> None:
    """A child's peak memory starts at its parent's, so this one stays small."""
    process = multiprocessing.Process(target=function, args=arguments)
    process.start()
    process.join()


def time_small_cases(checkout: Path) -> None:
    embeddings = Path("embeddings")
    if not embeddings.exists():
        in_another_process(write_products, Path(os.environ["CORREGEN_DATA"], "fashion").absolute())
        measured(checkout, f"{_CLUSTER} --method kmeans --clusters 2")
        shutil.copytree("cache", embeddings, ignore=shutil.ignore_patterns("shop"))
    for folder in ("cache", "shop"):
        shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(embeddings, "cache")
    for name, line in _SMALL_CASES.items():
        print(f"{name}: {measured(checkout, line)}", flush=True)


def time_large_case(checkout: Path, n_rows: int) -> None:
    Path(f"rows{n_rows}").mkdir(exist_ok=True)
    with chdir(f"rows{n_rows}"):
        if not Path("pairs.parquet").exists():
            in_another_process(write_input, n_rows, _WIDTH)
        for folder in ("cache", "run"):
            shutil.rmtree(folder, ignore_errors=True)
        print(f"cluster on {n_rows:,} rows: {measured(checkout, _LARGE_CASE)}", flush=True)
        print(f"with another threshold: {measured(checkout, f'{_LARGE_CASE} --threshold 0.4')}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--checkout", type=Path, default=Path(__file__).parent.parent, help="the code to time")
    parser.add_argument("--rows", type=int, help="time the large case, with so many rows, in place of the small ones")
    parser.add_argument("--work", type=Path, help="work in this folder, and keep the inputs there")
    arguments = parser.parse_args()
    code = arguments.checkout.absolute()
    for package in ("corregen", "extractors"):  # as installing it would
        compileall.compile_dir(code / package, quiet=1)
    with TemporaryDirectory() as scratch, chdir(arguments.work or scratch):
        if arguments.rows:
            time_large_case(code, arguments.rows)
        else:
            time_small_cases(code)
