"""How quickly `corregen review` and a search answer on a results folder: python benchmarks/review_speed.py DIR

`python benchmarks/precomputed.py 1000000 --keep FOLDER` leaves a large one in FOLDER/run. It needs Chromium, and it
takes back the decisions that it makes.
"""

import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import Page, sync_playwright

from corregen.curate.folder.stored_run import StoredRun
from corregen.rows.coarse_index import CoarseIndex


@contextmanager
def timed(name: str, page: Page | None = None) -> Iterator[None]:
    start = time.perf_counter()
    yield
    if page:
        page.wait_for_selector("body[aria-busy=false]", state="attached")
    print(f"{name}: {time.perf_counter() - start:.2f} s", flush=True)


def browse(page: Page, address: str, word: str) -> None:
    with timed("first screen", page):
        page.goto(address)
    with timed("filter by cluster", page):
        page.select_option("#cluster", "3")
    with timed("search by a word", page):
        page.fill("#search", word)
    with timed("clear the filters", page):
        page.click("#clear")
    with timed("next undecided pair", page):
        page.keyboard.press("n")
    for name, key in (("a decision", "k"), ("undo", "u")):
        with timed(name, page):
            page.keyboard.press(key)
    with timed("more like this", page):
        page.click("#suspects [data-like]")


def main(folder: Path) -> None:
    run = StoredRun(folder)
    with timed("open or write the search index"):
        index = CoarseIndex(view := run.views()[0], np.flatnonzero(run.table["cluster"].notna()))
    with timed("rank all rows by a vector"):
        index.nearest(view[np.array([5])][0], 240)
    command = [Path(sys.executable).with_name("corregen"), "review", folder, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        try:
            with timed("until the address is printed"):
                address = server.stdout.readline().strip()
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            browse(page, address, run.table["pair_text"].dropna().iloc[1].split()[0])
            print(f"the server's memory: {psutil.Process(server.pid).memory_info().rss / 1e9:.1f} GB")
        finally:
            server.kill()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
