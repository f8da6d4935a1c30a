"""Measure speed, and print a Markdown table: python benchmarks/speed.py [PART...]

Real data comes from CORREGEN_DATA. docs/performance.md describes the method.
"""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from extraction_speed import decoding, extraction
from feeding_speed import feeding
from growth import write_vectors
from made_up_food import write_food101
from timing import DATA, EARLIER, HAS_GPU, Row, command, in_turn, python, seconds, table_head, table_line
from training_speed import accuracy, candy, corregen

_HEADLINE = """
import os, pathlib, resource, subprocess, sys, corregen
snakefile = pathlib.Path(corregen.__file__).parent.parent / "Snakefile"
line = f"-m snakemake -s {snakefile} --cores 8 --resources gpu=2 results/food101/ --config data_dir={sys.argv[1]}"
subprocess.run([sys.executable, *line.split()], check=True, stdout=sys.stderr)
print(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]))
"""
_MIXTURE = """
import sys, time, corregen, h5py
views, start = [h5py.File(sys.argv[1])[name][:] for name in "ab"], time.process_time()
corregen.PairMixture(101, random_state=0).fit(views)
print(time.process_time() - start)
"""


def _against_earlier(work: str, code: str, *words: str) -> Row:
    now, before = float(python(code, *words)), python(code, *words, checkout=EARLIER) if EARLIER else None
    if before is None:
        return Row(work, f"{now:.0f} s of CPU", "", None)
    return Row(work, f"{now:.0f} s of CPU, against {float(before):.0f} s earlier", "half", now <= float(before) / 2)


def headline(_: int) -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        write_food101(Path(folder), 197)
        yield _against_earlier("the headline command on 197 made-up pairs", _HEADLINE, folder)


def mixture(_: int) -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        write_vectors(path := Path(folder, "rows.h5"), 22_716)
        yield _against_earlier("`PairMixture` on 22,716 made-up rows", _MIXTURE, str(path))


def descriptors(views: str, limit: int | None, _: int) -> Iterator[Row]:
    """The whole command once, on an empty cache."""
    work, target = f"{views} for all of Scene15, two cores", f"under {limit} s" if limit else ""
    if not (DATA / "scene15").exists():
        yield Row(work, "unmeasured: the images are missing", target, None)
        return
    with TemporaryDirectory() as folder:
        config = f"datasets={{scene15: {{views: [{views}]}}}}"
        taken = seconds(partial(command, folder, "run", "features/scene15/", "--cores", "2", "--config", config))
    yield Row(work, f"{taken:.0f} s", target, limit and taken < limit)


def start_up(repeats: int) -> Iterator[Row]:
    views = "datasets={digits: {views: [phog-40, lbp-59]}}"
    with TemporaryDirectory() as folder:
        run = partial(command, folder, "run", "results/digits/", "--config", "epochs=1", views)
        idle, helping = in_turn([run, partial(command, folder, "--help")], repeats + 2)
    yield Row("a workflow with nothing to do (digits)", f"{idle:.1f} s", "under 3 s", idle < 3)
    yield Row("`corregen --help`", f"{helping:.2f} s", "under 0.5 s", helping < 0.5)


def grid(_: int) -> Iterator[Row]:
    work = "a 40-run Scene15 table on one GPU, start-up included"
    if not HAS_GPU or not (DATA / "features/Scene_15.mat").exists():
        yield Row(work, "unmeasured: " + ("Scene_15.mat is missing" if HAS_GPU else "no GPU"), "", None)
        return
    with TemporaryDirectory() as folder:
        line = "run results/scene15-paper/table1/ --resources gpu=1 --config methods=[corregen,infonce]"
        yield Row(work, f"{seconds(partial(command, folder, *line.split())):.0f} s", "", None)


PARTS = {
    "corregen": corregen,
    "candy": candy,
    "extraction": extraction,
    "decoding": decoding,
    "feeding": feeding,
    "headline": headline,
    "mixture": mixture,
    "descriptors": partial(descriptors, "phog-40, gist-20, lbp-59", 90),
    "full-descriptors": partial(descriptors, "phog, gist, lbp", None),
    "start-up": start_up,
    "grid": grid,
    "accuracy": accuracy,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(PARTS)}; by default all but the last")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()}")
    print(table_head(), flush=True)
    for part in arguments.parts or list(PARTS)[:-1]:
        for row in PARTS[part](arguments.repeats):
            print(table_line(row), flush=True)
