"""Made-up data, and a copy of the repository in which to run the real DAG."""

import csv
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image

from corregen.checks.issues import codes_by_row, issue_names, shipped_reasons
from corregen.checks.screen import Checks
from corregen.evaluation.columns import METRICS_COLUMNS
from corregen.io.table_files import read_table
from corregen.pipeline.stages.context import Context
from corregen.rows.table import Rows, table_of
from corregen.rows.vectors import read_views
from extractors.sources.sample import Sample

REPOSITORY = Path(__file__).parent.parent
SMALL_NETWORK = {"widths": [32, 32, 32, 16], "batch_size": 64, "precision": "float32"}
WORDS = ["apple", "pie", "beef", "tartare", "miso", "soup", "recipe", "easy", "best", "with", "salt"]
TOPICS = ["apple pie sugar crust cinnamon", "beef tartare caper yolk onion", "miso soup tofu seaweed dashi"]
_PROCESSOR = Path("/proc/cpuinfo")
needs_vnni = pytest.mark.skipif(
    not _PROCESSOR.exists() or "_vnni" not in _PROCESSOR.read_text(), reason="the processor has no VNNI"
)


def blobs(n_rows=180, widths=(12, 7), n_classes=3, seed=0):
    random = np.random.default_rng(seed)
    labels = np.arange(n_rows) * n_classes // n_rows
    views = [3 * random.normal(size=(n_classes, d))[labels] + random.normal(size=(n_rows, d)) for d in widths]
    return views, labels


def save_stripes(path, kind, seed=0):
    """A small image whose stripes run in a direction that depends on `kind`."""
    down, across = np.mgrid[:32, :32]
    wave = np.sin((across * np.cos(kind) + down * np.sin(kind)) * 0.9 + seed)
    pixels = 128 + 90 * wave + np.random.default_rng([kind, seed]).normal(0, 6, wave.shape)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(path)
    return path


def save_pairs(folder, count=90, swapped=(), first=0):
    """Images of three kinds, and rows of (id, image, text, kind). A `swapped` row has the next kind's text."""
    rows = []
    for number in range(first, first + count):
        kind = number % 3
        save_stripes(folder / f"my images/{number}.png", kind, number)
        words = TOPICS[(kind + (number in swapped)) % 3].split()
        text = " ".join(np.random.default_rng(number).choice(words, 6))
        rows.append([f"{number:03}", f"my images/{number}.png", text, f"kind{kind}"])
    return rows


def write_rows(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


def table(path):
    return pd.read_csv(path, dtype={"id": str, "suggested_partner": str}, index_col="id")


def joined_views(folder):
    """What a join found: the ids of the rows that have every view, and their vectors."""
    views, used, _ = read_views(folder)
    return read_table(folder / "rows.table")[0]["id"][used].tolist(), [view[used] for view in views]


def rows_of(views, texts=None, measures=None, kinds=("image", "text")):
    """For the checks. A row's id is its number."""
    samples = [Sample(str(row), text=texts and texts[row]) for row in range(len(views[0]))]
    return Rows(table_of(samples, Path(), "utf-8"), views, ["a", "b"], list(kinds), measures=measures)


def screen(rows, learnt=None):
    """The columns of all the catalogue's checks, and what they learnt."""
    checks = Checks()
    rows = replace(rows, table=rows.table.assign(fault=None, digest="read"))
    used = np.arange(len(rows))
    screened, learnt_before = checks.screen(rows, used, learnt)
    marks, learnt_after = checks.mark(rows.with_columns(screened), used, learnt)
    return screened.join(marks), learnt_before | learnt_after


def issues_in(found):
    """By issue, the rows in which the checks' columns show it."""
    reasons = shipped_reasons()
    by_row = codes_by_row(found.assign(pair_code=None), reasons).explode()
    issues = by_row.map(lambda code: reasons[code].issue)
    marked = {issue: issues.index[issues == issue].tolist() for issue in issue_names(reasons)}
    return {issue: rows for issue, rows in marked.items() if rows}


def save_tiny_checkpoints(folder):
    """The real ViT and BERT architectures, shrunk, with random weights and, like Google's ViT, no pooler."""
    import transformers as hf

    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    hf.ViTModel(hf.ViTConfig(image_size=32, patch_size=8, **sizes), add_pooling_layer=False).save_pretrained(
        folder / "vit"
    )
    hf.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(folder / "vit")
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    hf.BertModel(hf.BertConfig(vocab_size=len(tokens), max_position_embeddings=16, **sizes)).save_pretrained(
        folder / "bert"
    )
    hf.BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained(folder / "bert")
    return {name: str(folder / name) for name in ("vit", "bert")}


class Checkout:
    def __init__(self, root):
        self.root = root
        for name in ("corregen", "extractors", "config", "rules", "workflow"):
            shutil.copytree(REPOSITORY / name, root / name)  # with its bytecode, which spares each test the compiling
        shutil.copy(REPOSITORY / "Snakefile", root)
        self.env = {key: value for key, value in os.environ.items() if key not in ("CORREGEN_DATA", "SLURM_JOB_ID")}
        self.env |= {"PYTHONPATH": str(root), "CUDA_VISIBLE_DEVICES": "", "HF_HUB_OFFLINE": "1"}
        self.configure(threads=1)

    def configure(self, **keys):
        path = self.root / "config" / "config.yaml"
        path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | keys, sort_keys=False))

    def start(self, line, **options):
        program, *words = shlex.split(line)
        command = [str(Path(sys.executable).parent / program), *words]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen(command, cwd=self.root, env=self.env, **pipes, **options)

    def run(self, line, status=0):
        process = self.start(line)
        self.output = process.communicate(timeout=600)[0]
        assert process.returncode == status, self.output
        return self.output

    def jobs(self, line):
        """How many jobs of each stage ran; for a dry run, would run."""
        rules = re.findall(r"^(?:local)?(?:rule|checkpoint) (\w+):$", self.run(line), re.MULTILINE)
        return dict(Counter(rule for rule in rules if rule != "all"))

    def table(self, path, **options):
        return pd.read_csv(self.root / path, **options)


def context_of(plan, job):
    return Context(job.spec, job.folder, plan.host)


def metrics_table(rows):
    """metrics.csv from rows that give its first eleven columns."""
    first = pd.DataFrame(rows, columns=METRICS_COLUMNS[:11])
    return first.reindex(columns=METRICS_COLUMNS).assign(missing=0.0, noise_kind="random")
