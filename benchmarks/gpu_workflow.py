"""The headline command on a GPU, on made-up files as many as UPMC Food-101's test set has."""

import json
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pandas as pd
from made_up_food import save_random_models, write_food101
from timing import Row, seconds

from corregen.home import HOME
from corregen.io.feature_file import read_feature_file

_COMMAND = "snakemake --cores 8 --resources gpu=2 results/food101/"


def headline(folder: Path) -> Iterator[Row]:
    write_food101(folder / "data", 22_716, n_classes=101)
    extractors = {name: {"model": path} for name, path in save_random_models(folder).items()}
    (folder / "config").mkdir()
    (folder / "config/config.yaml").write_text(json.dumps({"data_dir": "data", "extractors": extractors}))
    (folder / "Snakefile").write_text(f"include: {str(HOME / 'Snakefile')!r}  # CorreGen's\n")
    program, *words = _COMMAND.split()
    command = [Path(sys.executable).with_name(program), *words]
    taken = seconds(partial(subprocess.run, command, cwd=folder, check=True, stdout=sys.stderr))
    yield Row(f"`{_COMMAND}`", f"{taken:.0f} s", "", None)

    cache = folder / "cache/food101"
    devices = {read_feature_file(path).about["device"] for path in cache.glob("features/*/*.h5")}
    has_trained = "using GPU" in next(cache.glob("train/corregen-mr*/train.log")).read_text()
    yield Row("its jobs", f"extracted on {devices}", "check: on the GPU", devices == {"cuda"} and has_trained)
    for stage in sorted({path.name for path in folder.rglob("*.benchmark.tsv")}):
        times = [pd.read_csv(path, sep="\t")["s"][0] for path in folder.rglob(stage)]
        yield Row(stage.partition(".")[0], f"{len(times)} jobs, the longest {max(times):.0f} s", "", None)
