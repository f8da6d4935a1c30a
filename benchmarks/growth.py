"""Each stage's time and peak memory by the number of rows: python benchmarks/growth.py vectors|crawl ROWS...

All data is synthetic. `vectors` is a matrix file of 768 + 768 with 101 classes and 30 % wrong pairs. `crawl` is
tar files of small images with captions, and runs as far as `join`. Each job is a process, as in the workflow.
"""

import argparse
import io
import multiprocessing
import os
import subprocess
import sys
import tarfile
import time
from contextlib import chdir
from dataclasses import replace
from functools import reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import h5py
import numpy as np
from PIL import Image

from corregen.io.storage import read_arrays
from corregen.pipeline.execution import resources
from corregen.pipeline.execution.job_spec import JobSpec
from corregen.pipeline.planning.jobs import Job
from corregen.pipeline.planning.plan import Plan
from corregen.pipeline.planning.specs import OUTPUTS
from corregen.pipeline.settings.config import Configuration
from corregen.pipeline.settings.host import host_of

_CLASSES, _WIDTH, _LATENT, _CHUNK = 101, 768, 64, 25_000
_VECTORS = Path("rows.h5")
# One of warm-up, and one with Sinkhorn and the guide.
_EPOCHS = 2


def write_vectors(path: Path, n_rows: int) -> None:
    random = np.random.default_rng(0)
    labels, wrong = random.integers(_CLASSES, size=n_rows), random.random(n_rows) < 0.3
    with h5py.File(path, "w") as file:
        file["labels"] = labels
        for name, classes in (("a", labels), ("b", np.where(wrong, random.permutation(labels), labels))):
            centres, mixing = random.normal(size=(_CLASSES, _LATENT)), random.normal(size=(_LATENT, _WIDTH))
            view = file.create_dataset(name, (n_rows, _WIDTH), "float32")
            for start in range(0, n_rows, _CHUNK):
                own = centres[classes[start : start + _CHUNK]]
                signal = (own + 1.5 * random.normal(size=own.shape)).astype(np.float32) @ mixing.astype(np.float32)
                view[start : start + _CHUNK] = signal + 8 * random.standard_normal(signal.shape, np.float32)


def write_crawl(folder: Path, n_rows: int) -> None:
    random, pictures = np.random.default_rng(0), []
    for _ in range(500):
        Image.fromarray(random.integers(256, size=(16, 16), dtype=np.uint8)).save(buffer := io.BytesIO(), "JPEG")
        pictures.append(buffer.getvalue())
    folder.mkdir()
    for start in range(0, n_rows, _CHUNK):
        with tarfile.open(folder / f"{start:08}.tar", "w", format=tarfile.USTAR_FORMAT) as file:
            for row in range(start, min(start + _CHUNK, n_rows)):
                caption = " ".join(f"word{word}" for word in random.integers(200, size=6)).encode()
                # The row's number after a picture's end makes it new to the cache.
                for ending, content in (("jpg", pictures[row % len(pictures)] + b"%d" % row), ("txt", caption)):
                    member = tarfile.TarInfo(f"{row:08}.{ending}")
                    member.size = len(content)
                    file.addfile(member, io.BytesIO(content))


class Cost(NamedTuple):
    seconds: float = 0
    gigabytes: float = 0
    """The peak of resident memory."""
    memory_share: float = 0
    """Of what the job would ask of a cluster."""
    time_share: float = 0

    def beside(self, other: "Cost") -> "Cost":
        return Cost(self.seconds + other.seconds, *map(max, self[1:], other[1:]))


def measured(plan: Plan, job: Job) -> Cost:
    reads_file = job.spec.stage in ("manifest", "features") and _VECTORS.exists()
    job_spec = JobSpec.of(job, replace(plan.host, device="cpu"), _VECTORS.stat().st_size if reads_file else 0)
    job_spec.write(Path("job.json"))
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, "-m", "corregen", "stage", job.spec.stage, "--spec", "job.json"]) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{job.key} failed")
    seconds = time.perf_counter() - start
    megabytes = resources.memory_mb(job_spec)
    minutes = resources.minutes(job_spec)
    return Cost(seconds, usage.ru_maxrss * 1024 / 1e9, usage.ru_maxrss / 1024 / megabytes, seconds / 60 / minutes)


def stages(kind: str, n_rows: int, methods: list[str]) -> dict[str, Cost]:
    """By stage: the jobs' seconds in all, and the largest peak."""
    path, views = (_VECTORS, [0, 1]) if kind == "vectors" else (Path("crawl"), ["lbp-59", "tfidf"])
    # In a process of its own, since a child's peak memory starts at its parent's.
    writer = multiprocessing.Process(target=write_vectors if kind == "vectors" else write_crawl, args=(path, n_rows))
    writer.start()
    writer.join()
    keys = {"datasets": {"rows": {"path": str(path), "views": views}}, "methods": methods, "final_method": methods[0]}
    config = Configuration([keys, {"threads": 1, "settings": {"corregen": {"epochs": _EPOCHS}}}])
    plan, start = Plan(config, host_of(config), "rows", None), time.perf_counter()
    plan.report  # noqa: B018
    found = {"planning": Cost(time.perf_counter() - start)}
    for stage in OUTPUTS if kind == "vectors" else ("source", "manifest", "features", "join"):
        for job in plan.stage(stage):
            is_split = stage in ("train", "readout") or (stage == "features" and kind == "crawl")
            name = f"{stage} {job.spec.title.split('-')[0]}" if is_split else stage
            found[name] = found.get(name, Cost()).beside(measured(plan, job))
            if name == "train corregen":
                seconds = read_arrays(job.folder / "model.safetensors")[1]["seconds"]
                found["a step of corregen"] = Cost(seconds / _EPOCHS / round(n_rows / job.spec.settings["batch_size"]))
    return found


def cell(cost: Cost) -> str:
    seconds = f"{cost.seconds:.{2 if cost.seconds < 1 else 1 if cost.seconds < 10 else 0}f} s"
    return f"{seconds}, {cost.gigabytes:.2f} GB" if cost.gigabytes else seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["vectors", "crawl"])
    parser.add_argument("rows", nargs="+", type=int)
    parser.add_argument("--methods", default="pair-mixture,corregen", help="the first is the report's")
    arguments, columns = parser.parse_args(), []
    for count in arguments.rows:
        with TemporaryDirectory() as scratch, chdir(scratch):
            columns.append(stages(arguments.kind, count, arguments.methods.split(",")))
    titles = ["stage", *(f"{count:,} rows" for count in arguments.rows), "most of the request: memory, time"]
    print(f"| {' | '.join(titles)} |\n|---|" + "--:|" * (len(titles) - 1))
    for row in columns[0]:
        costs = [column[row] for column in columns]
        most = reduce(Cost.beside, costs)
        shares = f"{most.memory_share:.0%}, {most.time_share:.0%}" if most.gigabytes else ""
        print(f"| {' | '.join([row, *map(cell, costs), shares])} |")
