"""How long a curator waits for each command, beside an earlier release and the nearest peer.

    python benchmarks/waiting.py [--before CHECKOUT] [--rows 500000] [--only small|large] [--work FOLDER]

The small input is 438 products of $CORREGEN_DATA/fashion, and the large one is the made-up table of precomputed.py.
plain_scripts.py has the peers, and says what they need. The times are CPU seconds on one thread.
"""

import argparse
import compileall
import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from cpu_time import THIS_CHECKOUT, Usage, in_another_process, usage_of, usage_of_corregen
from precomputed import write_input
from review_speed import review_times

_N_PRODUCTS = 438
_WIDTH = 768


class Job(NamedTuple):
    name: str
    command: str
    peer: str = ""
    """The arguments of plain_scripts.py."""
    forgets_fit: bool = False
    """Whether only the cached embeddings are left of the earlier jobs."""


_SHOP = "cluster shop.csv --views siglip,siglip-text --out run"
_SMALL_JOBS = [
    Job("`cluster`, from the images", _SHOP, "embed_and_cluster shop.csv"),
    Job("`cluster`, with cached embeddings", _SHOP, "cluster shop.csv", forgets_fit=True),
    Job("the same again", _SHOP),
    Job("with another threshold", f"{_SHOP} --threshold 0.4"),
    Job("`search` by a text", "search run 'a red shoe' --top 3", "search 'a red shoe'"),
    Job("`predict` for one cached row", "predict run one.csv"),
    Job("`predict` for one new row", "predict run new.csv", "predict new.csv"),
    Job("`export`", "export run --to clean.csv"),
    Job("`--check` on the fitted run", f"{_SHOP} --check baseColour", "check_labels shop.csv baseColour"),
    Job("the same again", f"{_SHOP} --check baseColour"),
    Job(
        "quality and duplicates, by `cluster --method kmeans`",
        "cluster shop.csv --vectors ../img.npy,../txt.npy --method kmeans --clusters 10 --out looked-at",
        "check_images shop.csv",
    ),
]
_PAIRS = "cluster pairs.parquet --vectors img.npy,txt.npy --clusters 10 --method pair-mixture --out run"
_LARGE_JOBS = [
    Job("`cluster`, with `pair-mixture`", _PAIRS, "cluster pairs.parquet"),
    Job("with another threshold", f"{_PAIRS} --threshold 0.4"),
    Job("the first `search --like`", "search run --like 000000001 --top 3"),
    Job("a later one", "search run --like 000000002 --top 3", "search_like 2"),
    Job("`export`", "export run --to clean.parquet"),
    Job("`--check` on the fitted run", f"{_PAIRS} --check group", "check_labels pairs.parquet group"),
]


def write_products() -> None:
    import numpy as np
    import pandas as pd

    data = Path(os.environ["CORREGEN_DATA"])
    products = pd.read_csv(data / "fashion/products.csv", dtype=str)
    products["image"] = [str(data / "fashion" / path) for path in products["image"]]
    products = products[products["image"].map(os.path.exists)].sample(frac=1, random_state=0)
    products[:_N_PRODUCTS].to_csv("shop.csv", index=False)
    products[:1].to_csv("one.csv", index=False)
    products[_N_PRODUCTS : _N_PRODUCTS + 1].to_csv("new.csv", index=False)
    embeddings = np.load(data / "vectors/fashion-siglip.npz")
    np.save("img.npy", embeddings["image"][products.index[:_N_PRODUCTS]])
    np.save("txt.npy", embeddings["text"][products.index[:_N_PRODUCTS]])


@contextmanager
def fresh_folder(is_small: bool) -> Iterator[None]:
    """Work below the inputs. The small case's peer writes embeddings of its own, so ours are not linked."""
    inputs = list(Path.cwd().glob("*.csv" if is_small else "*.*"))
    with TemporaryDirectory(dir=Path.cwd()) as folder, chdir(folder):
        for path in inputs:
            Path(path.name).hardlink_to(path)
        yield


def our_times(jobs: list[Job], checkout: Path, is_small: bool) -> dict[str | int, Usage]:
    """By the job's position, and for the review by the step's name."""
    for package in ("corregen", "extractors"):  # as installing it would
        compileall.compile_dir(checkout / package, quiet=1)
    times: dict[str | int, Usage] = {}
    with fresh_folder(is_small):
        if is_small:  # a machine converts each network once, which is not timed
            usage_of_corregen(f"{_SHOP} --sample 8 --clusters 2", checkout)
            shutil.rmtree("cache")
            shutil.rmtree("run")
        for position, job in enumerate(jobs):
            if job.forgets_fit:
                shutil.rmtree("cache/shop")
                shutil.rmtree("run")
            times[position] = usage_of_corregen(job.command, checkout)
        if not is_small:
            times.update(review_times(Path("run"), checkout))
    return times


def peer_times(jobs: list[Job], is_small: bool) -> dict[str | int, Usage]:
    script = [sys.executable, str(THIS_CHECKOUT / "benchmarks/plain_scripts.py")]
    with fresh_folder(is_small):
        return {at: usage_of([*script, *shlex.split(job.peer)]) for at, job in enumerate(jobs) if job.peer}


def print_table(title: str, jobs: list[Job], before: Path | None, is_small: bool) -> None:
    columns = [
        our_times(jobs, THIS_CHECKOUT, is_small),
        our_times(jobs, before, is_small) if before else {},
        peer_times(jobs, is_small),
    ]
    print(f"| **{title}** | | | |")
    for key in columns[0]:
        name = jobs[key].name if isinstance(key, int) else f"`review`, {key}"
        print(f"| {name} | {' | '.join(str(times.get(key, '')) for times in columns)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--before", type=lambda path: Path(path).absolute(), help="a checkout of an earlier release")
    parser.add_argument("--rows", type=int, default=500_000, help="of the large input")
    parser.add_argument("--only", choices=["small", "large"])
    parser.add_argument("--work", type=Path, help="where the temporary files go")
    arguments = parser.parse_args()
    os.environ["CORREGEN_DATA"] = str(Path(os.environ.get("CORREGEN_DATA", "data")).absolute())
    print("| work | now | before | peer |\n|---|--:|--:|--:|")
    if arguments.only != "large":
        with TemporaryDirectory(dir=arguments.work) as scratch, chdir(scratch):
            in_another_process(write_products)
            print_table(f"{_N_PRODUCTS} products", _SMALL_JOBS, arguments.before, is_small=True)
    if arguments.only != "small":
        with TemporaryDirectory(dir=arguments.work) as scratch, chdir(scratch):
            in_another_process(write_input, arguments.rows, _WIDTH, True)
            print_table(f"{arguments.rows:,} rows", _LARGE_JOBS, arguments.before, is_small=False)
