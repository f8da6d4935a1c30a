"""CPU seconds of `corregen review` and `corregen search` on a results folder: python benchmarks/review_speed.py DIR

`python benchmarks/precomputed.py 1000000 --keep FOLDER` leaves a large one in FOLDER/run. The review runs on a copy
beside it, and is asked what the page would ask. Only the server's time is counted.
"""

import argparse
import os
import re
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
import psutil
import requests

_PROGRAM = Path(sys.executable).with_name("corregen")
_EARLIER_DECISIONS = 20_000


class Server:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdout is not None
        self.process = psutil.Process(process.pid)
        self.address = process.stdout.readline().strip()
        print(f"to its address: {self.cpu_seconds():.1f} s")
        page = requests.get(self.address).text
        self._version = re.findall(r'"version":"(\w+)"', page)[0]
        for name in ("suspects", "junk", "browse"):
            self.ask("find", list=name, filters={}, count=50)
        print(f"to the first screen: {self.cpu_seconds():.1f} s", flush=True)

    def cpu_seconds(self) -> float:
        return float(sum(self.process.cpu_times()[:2]))

    def ask(self, question: str, **arguments: Any) -> float:
        start = self.cpu_seconds()
        requests.post(f"{self.address}api/{question}", json=arguments | {"version": self._version}).raise_for_status()
        return self.cpu_seconds() - start

    def decide(self, row: int, action: str) -> float:
        return self.ask("change", rows=[[row, action]]) + self.ask("state", rows=[row])


@contextmanager
def serving(folder: Path) -> Iterator[Server]:
    with TemporaryDirectory(dir=folder.parent) as copy:
        shutil.copytree(folder, copy, dirs_exist_ok=True)
        with subprocess.Popen([_PROGRAM, "review", copy, "--no-browser"], stdout=subprocess.PIPE, text=True) as process:
            try:
                yield Server(process)
            finally:
                process.kill()  # Ctrl-C would bring kept.csv up to date


def review(folder: Path) -> None:
    table = pd.read_parquet(folder / "rows.parquet", columns=["cluster", "pair_text"])
    rows = table["cluster"].dropna().index.tolist()
    word = table["pair_text"].dropna().iloc[1].split()[0]
    with serving(folder) as server:
        for name, filters in {
            "a cluster": {"cluster": "1"},
            "a word": {"words": word},
            "a row": {"like": str(rows[0])},
        }.items():
            print(f"search by {name}: {server.ask('find', list='browse', filters=filters, count=50):.2f} s")
        earlier = rows[20:][:_EARLIER_DECISIONS]
        print(
            f"{len(earlier):,} decisions at once: {server.ask('change', rows=[[row, 'keep'] for row in earlier]):.2f} s"
        )
        seconds = [server.decide(row, action) for row in rows[:5] for action in ("keep", "wrong", "")]
        print(f"a decision among those: {statistics.mean(seconds):.2f} s, and at most {max(seconds):.2f} s")
        print(f"memory: {server.process.memory_info().rss / 1e9:.1f} GB", flush=True)


def search(folder: Path, text: str) -> None:
    with subprocess.Popen([_PROGRAM, "search", folder, text, "--top", "3"]) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("corregen search failed")
    print(f"search by a text: {usage.ru_utime + usage.ru_stime:.1f} s, {usage.ru_maxrss * 1024 / 1e9:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--search", metavar="TEXT", help="time the command search, in place of the review")
    arguments = parser.parse_args()
    if arguments.search:
        search(arguments.folder, arguments.search)
    else:
        review(arguments.folder)
