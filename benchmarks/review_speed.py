"""CPU seconds of `corregen review` on a results folder: python benchmarks/review_speed.py DIR

`python benchmarks/precomputed.py 1000000 --keep FOLDER` leaves a large one in FOLDER/run. The review runs on a copy
beside it, and is asked what the page would ask. Only the server's time is counted.
"""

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

import psutil
import requests
from cpu_time import CORREGEN, THIS_CHECKOUT, Usage, environment_for

_EARLIER_DECISIONS = 20_000


class Server:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdout is not None
        self.process = psutil.Process(process.pid)
        self.address = process.stdout.readline().strip()
        self.seconds_to_address = self.cpu_seconds()
        page = requests.get(self.address).text
        self._version = re.findall(r'"version":"(\w+)"', page)[0]
        for name in ("suspects", "junk", "browse"):
            self.ask("find", list=name, filters={}, count=50)
        self.seconds_to_first_screen = self.cpu_seconds()

    def cpu_seconds(self) -> float:
        return float(sum(self.process.cpu_times()[:2]))

    def ask(self, question: str, **arguments: Any) -> float:
        start = self.cpu_seconds()
        requests.post(f"{self.address}api/{question}", json=arguments | {"version": self._version}).raise_for_status()
        return self.cpu_seconds() - start

    def decide(self, row: int, action: str) -> float:
        return self.ask("change", rows=[[row, action]]) + self.ask("state", rows=[row])


@contextmanager
def serving(folder: Path, checkout: Path) -> Iterator[Server]:
    with TemporaryDirectory(dir=folder.parent) as copy:
        shutil.copytree(folder, copy, dirs_exist_ok=True)
        command = [*CORREGEN, "review", copy, "--no-browser"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment_for(checkout)) as process:
            try:
                yield Server(process)
            finally:
                process.kill()  # Ctrl-C would bring kept.csv up to date


def review_times(folder: Path, checkout: Path = THIS_CHECKOUT) -> dict[str, Usage]:
    import pandas as pd

    table = pd.read_parquet(folder / "rows.parquet", columns=["cluster", "pair_text"])
    rows = table["cluster"].dropna().index.tolist()
    word = table["pair_text"].dropna().iloc[1].split()[0]
    filters = {
        "a filter by cluster": {"cluster": "1"},
        "the first search by a word": {"words": word},
        "More like this": {"like": str(rows[0])},
    }
    with serving(folder, checkout) as server:
        seconds = {"to its address": server.seconds_to_address, "to the first screen": server.seconds_to_first_screen}
        for name, chosen in filters.items():
            seconds[name] = server.ask("find", list="browse", filters=chosen, count=50)
        earlier = [[row, "keep"] for row in rows[20:][:_EARLIER_DECISIONS]]
        seconds[f"{len(earlier):,} decisions at once"] = server.ask("change", rows=earlier)
        decisions = [server.decide(row, action) for row in rows[:5] for action in ("keep", "wrong", "")]
        last = Usage(statistics.mean(decisions), server.process.memory_info().rss / 1e9)
    return {name: Usage(value) for name, value in seconds.items()} | {"a decision among those": last}


if __name__ == "__main__":
    for step, usage in review_times(Path(sys.argv[1])).items():
        print(f"{step}: {usage}")
