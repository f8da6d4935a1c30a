"""Each feature's CPU seconds through the command line and through Python, on a small and a large input.

    python benchmarks/interfaces.py [--rows 1000 50000] [--photos 40 200]

A command's time includes its start. The Python calls share one process, as in a notebook, so only the first imports.
"""

import argparse
import json
import os
import shutil
import sys
import time
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from cpu_time import Usage, in_another_process, usage_of_corregen


class Feature(NamedTuple):
    name: str
    command: str
    call: str


def _predicting(name: str, table: str) -> Feature:
    return Feature(
        f"`predict` from {name}",
        f"predict run {table} --vectors {{vectors}} --out checked.parquet",
        f"run.predict('{table}', vectors=vectors)",
    )


_TABLE = "cluster pairs.parquet --vectors {vectors} --out run"
_PHOTOS = "cluster photos --out looked-at"
_WORKFLOW_CONFIG = {
    "datasets": {"pairs": {"source": "matrix", "path": "pairs.npz"}},
    "methods": ["pair-mixture"],
    "final_method": "none",
    "seeds": [0],
    "noise": [{"mismatch": 0.3, "kind": "nearest"}],
    "holdout": 0.2,
    "metrics": ["acc", "auroc", "recall"],
    "threads": 1,
}
_FEATURES = [
    Feature("`cluster`", _TABLE, "run = corregen.cluster('pairs.parquet', vectors=vectors, out='run')"),
    Feature(
        "again, with `--json --fail-above`",
        f"{_TABLE} --json --fail-above 1",
        "corregen.cluster('pairs.parquet', vectors=vectors, out='run').summary",
    ),
    _predicting("Parquet", "pairs.parquet"),
    _predicting("`.csv.gz`", "pairs.csv.gz"),
    _predicting("`.jsonl.gz`", "pairs.jsonl.gz"),
    _predicting("`.xlsx`", "pairs.xlsx"),
    _predicting("an Arrow folder", "arrow"),
    Feature(
        "`--check` of 101 classes",
        f"{_TABLE} --check dish",
        "run = corregen.cluster('pairs.parquet', vectors=vectors, check='dish', out='run')",
    ),
    Feature(
        "`export --relabel`", "export run --to clean.parquet --relabel 0.9", "run.export('c.parquet', relabel=0.9)"
    ),
    Feature("`cleaned`", "", "run.cleaned()"),
    Feature("the first `embed`", "", "corregen.load_model('run').embed(run.vectors)"),
    Feature(
        "a workflow run with hard noise, a holdout and recall, by the clock",
        "run results/pairs/ --cores 1 --configfile workflow.json",
        "",
    ),
    Feature(
        "photos with parallel captions, some of them long",
        f"{_PHOTOS} --clusters 4",
        "corregen.cluster('photos', 4, out='looked-at')",
    ),
    Feature(
        "again, with `--tag`",
        f"{_PHOTOS} --tag 'sweet=a dessert'",
        "corregen.cluster('photos', tag={'sweet': 'a dessert'}, out='looked-at')",
    ),
    Feature(
        "again, with `--against` a test set",
        f"{_PHOTOS} --against test",
        "corregen.cluster('photos', against='test', out='looked-at')",
    ),
]


def write_inputs(n_rows: int, n_photos: int) -> None:
    from interface_inputs import write_photos, write_tables

    write_tables(n_rows)
    write_photos(n_photos)
    Path("workflow.json").write_text(json.dumps(_WORKFLOW_CONFIG))


def _vector_files() -> list[str]:
    return [str(Path(name).absolute()) for name in ("img.npy", "txt.npy")]


def time_commands() -> list[str]:
    lines = [feature.command.format(vectors=",".join(_vector_files())) for feature in _FEATURES]
    return [line and str(Usage(_seconds_of(line))) for line in lines]


def _seconds_of(line: str) -> float:
    """The workflow goes by the clock, since nobody waits for the job server's children and so learns their CPU time."""
    start = time.perf_counter()
    usage = usage_of_corregen(line)
    return time.perf_counter() - start if line.startswith("run ") else usage.seconds


def time_calls() -> None:
    """The times go into a file, since this runs in a process of its own."""
    os.environ["OMP_NUM_THREADS"] = "1"
    sys.stderr = Path("progress.log").open("w")  # noqa: SIM115  it lasts as long as the process
    import corregen

    variables: dict[str, Any] = {"corregen": corregen, "vectors": _vector_files()}
    times = []
    for feature in _FEATURES:
        start = time.process_time()
        exec(feature.call, variables)
        times.append(feature.call and str(Usage(time.process_time() - start)))
    Path("times.json").write_text(json.dumps(times))


def columns_for(n_rows: int, n_photos: int) -> list[list[str]]:
    with TemporaryDirectory() as scratch, chdir(scratch):
        in_another_process(write_inputs, n_rows, n_photos)
        of_commands = time_commands()
        for folder in ("cache", "run", "looked-at"):
            shutil.rmtree(folder)
        in_another_process(time_calls)
        return [of_commands, json.loads(Path("times.json").read_text())]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 50_000], help="of the table, for each input")
    parser.add_argument("--photos", type=int, nargs="+", default=[40, 200], help="in the folder, for each input")
    arguments = parser.parse_args()
    os.environ["CORREGEN_DATA"] = str(Path(os.environ.get("CORREGEN_DATA", "data")).absolute())
    sizes = list(zip(arguments.rows, arguments.photos, strict=True))
    columns = [column for n_rows, n_photos in sizes for column in columns_for(n_rows, n_photos)]
    titles = [
        f"{n_rows:,} rows or {n_photos} photos, {way}" for n_rows, n_photos in sizes for way in ("command", "Python")
    ]
    print(f"| feature | {' | '.join(titles)} |\n|---|{'--:|' * len(titles)}")
    for feature, *cells in zip(_FEATURES, *columns, strict=True):
        print(f"| {feature.name} | {' | '.join(cells)} |")
