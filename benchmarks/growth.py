"""Each stage's time and peak memory by the number of rows: python benchmarks/growth.py vectors|crawl ROWS...

All data is synthetic. `vectors` is a matrix file of 768 + 768 with 101 classes and 30 % wrong pairs. `crawl` is
tar files of small images with captions, and runs as far as `join`. Each job is a process, as in the workflow.
"""

import argparse
import io
import json
import multiprocessing
import os
import subprocess
import sys
import tarfile
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import h5py
import numpy as np
from PIL import Image

from corregen.app.config import Configuration
from corregen.app.home import HOME
from corregen.app.jobs import STAGES, Job
from corregen.app.plan import Plan
from corregen.app.workflow import host_of

_CLASSES, _WIDTH, _LATENT, _CHUNK = 101, 768, 64, 25_000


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
                for ending, content in (("jpg", pictures[row % len(pictures)]), ("txt", caption)):
                    member = tarfile.TarInfo(f"{row:08}.{ending}")
                    member.size = len(content)
                    file.addfile(member, io.BytesIO(content))


def measured(plan: Plan, job: Job) -> tuple[float, float]:
    """Seconds, and the peak of resident memory in GB."""
    host = {key: value if key == "threads" else str(value) for key, value in vars(plan.host).items()}
    Path("spec.json").write_text(json.dumps(job.spec))
    arguments = [job.folder / f"{job.spec['stage']}.log", "@spec.json", json.dumps({"host": host, **job.unkeyed})]
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, HOME / "workflow/run_stage.py", *arguments]) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{job.key} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def stages(kind: str, n_rows: int, methods: list[str]) -> dict[str, tuple[float, float]]:
    """By stage: the jobs' seconds in all, and the largest peak."""
    entry = {"path": "rows.h5"} if kind == "vectors" else {"path": "crawl", "views": ["lbp-59", "tfidf"]}
    # In a process of its own, since a child's peak memory starts at its parent's.
    write = write_vectors if kind == "vectors" else write_crawl
    writer = multiprocessing.Process(target=write, args=(Path(entry["path"]), n_rows))
    writer.start()
    writer.join()
    keys = {"datasets": {"rows": entry}, "methods": methods, "final_method": methods[0], "threads": 1}
    config = Configuration([keys, {"settings": {"corregen": {"epochs": 2}}}])
    plan, start = Plan(config, host_of(config), "rows", None), time.perf_counter()
    plan.report  # noqa: B018
    found = {"planning": (time.perf_counter() - start, 0.0)}
    for stage in STAGES if kind == "vectors" else STAGES[: STAGES.index("join") + 1]:
        for job in plan.stage(stage):
            name = f"{stage} {job.spec['title'].split('-')[0]}" if stage in ("train", "readout") else stage
            (seconds, peak), (before, highest) = measured(plan, job), found.get(name, (0, 0))
            found[name] = before + seconds, max(peak, highest)
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["vectors", "crawl"])
    parser.add_argument("rows", nargs="+", type=int)
    parser.add_argument(
        "--methods", default="pair-mixture,corregen", help="the first is the report's; 2 epochs of corregen"
    )
    arguments, columns = parser.parse_args(), []
    for count in arguments.rows:
        with TemporaryDirectory() as scratch:
            os.chdir(scratch)
            columns.append(stages(arguments.kind, count, arguments.methods.split(",")))
    print(
        "| stage | " + " | ".join(f"{count:,} rows" for count in arguments.rows) + " |\n|---|" + "--:|" * len(columns)
    )
    for row in columns[0]:
        cells = (f"{column[row][0]:.1f} s" + f", {column[row][1]:.2f} GB" * bool(column[row][1]) for column in columns)
        print(f"| {row} | {' | '.join(cells)} |")
