"""Follows each guide in docs/guides/ from top to bottom, on small made-up data."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image
from scipy.io import savemat
from support import REPOSITORY, blobs, save_pairs, save_stripes, write_rows
from werkzeug.serving import BaseWSGIServer

GUIDES = REPOSITORY / "docs/guides"
# A code block, and the name that the sentence before it says to save it under, if any.
BLOCK = re.compile(r"(?:as\s`(?P<file>[^`]+)`:\n\n)?```(?P<language>\w+)\n(?P<code>.*?)```", re.DOTALL)
# In place of the default networks, whose weights would have to be downloaded.
SMALL_EXTRACTORS = {
    "siglip": {"family": "phog", "bins": 8, "levels": 1},
    "siglip-text": {"family": "tfidf"},
    "dinov2": {"family": "gist", "orientations": [8], "grid": 1, "size": 32},
}


@pytest.fixture
def follow(here, monkeypatch):
    """Returns a function that follows a guide, and returns what each command printed."""
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("CORREGEN_DATA", str(Path("data").absolute()))
    monkeypatch.setattr("webbrowser.open", lambda address: None)
    monkeypatch.setattr(BaseWSGIServer, "serve_forever", BaseWSGIServer.server_close)

    def run_command(words):
        if words[0] == "export":  # the data folder, which is set above
            return ""
        if words[0] == "cat":
            return Path(words[1]).read_text()
        is_workflow = words[0] == "snakemake" or words[:2] == ["corregen", "run"]
        if is_workflow and "epochs=2" in words:
            return run_in_subprocess(words)
        if is_workflow:  # a full training takes hours, so its jobs are only planned
            return here("plan", words[-1])
        assert words[0] == "corregen"
        return here("", *words[1:])

    def follow_guide(name):
        printed = {}
        for block in BLOCK.finditer((GUIDES / name).read_text()):
            if block["file"]:
                save(block["file"], block["code"])
            elif block["language"] == "python":
                exec(block["code"], {})
            elif block["language"] == "sh":
                for line in block["code"].splitlines():
                    words = shlex.split(line, comments=True)
                    printed[shlex.join(words)] = run_command(words)
        return printed

    return follow_guide


def run_in_subprocess(words):
    program = Path(sys.executable).with_name(words[0])
    done = subprocess.run([program, *words[1:]], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0, done.stdout
    return done.stdout


def save(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def use_small_extractors():
    save("config/config.yaml", yaml.safe_dump({"extractors": SMALL_EXTRACTORS}))


def save_feature_files():
    views, labels = blobs(60, widths=(8, 6, 5))
    cell = np.empty((1, 3), object)
    cell[0] = views
    Path("data/features").mkdir(parents=True)
    for name in ("Scene_15.mat", "LandUse_21.mat"):
        savemat(f"data/features/{name}", {"X": cell, "Y": labels})


def make_distinct(folder):
    """Two images of stripes can look like one photograph, so each gets its own coloured blotches."""
    for number, path in enumerate(sorted(Path(folder).rglob("*.png"))):
        colours = np.random.default_rng(number).integers(256, size=(4, 4, 3), dtype=np.uint8)
        blotches = Image.fromarray(colours).resize((32, 32))
        Image.blend(Image.open(path).convert("RGB"), blotches, 0.4).save(path)


def n_runs(plan):
    to_do, cached = re.search(r"evaluate +(\d+) +(\d+)", plan).groups()
    return int(to_do) + int(cached)


def read_csv(name):
    return pd.read_csv(name, dtype={"id": str}, index_col="id")


def test_every_guide_is_followed_here():
    source = Path(__file__).read_text()
    assert [guide.name for guide in GUIDES.iterdir() if f'follow("{guide.name}")' not in source] == []


def test_reproduce_the_papers(follow):
    save_feature_files()
    printed = follow("reproduce-the-papers.md")
    assert "50.25" in printed["cat results/scene15-paper/table.md"]  # the paper's ACC
    assert n_runs(printed["corregen run results/scene15-paper/table1/"]) == 200


def test_method_to_paper(follow):
    save_feature_files()
    printed = follow("method-to-paper.md")
    table = Path("results/scene15-paper/paper.tex").read_text()
    ours = [line for line in table.splitlines() if line.startswith("{Ours}")]
    assert "CAR & AUROC & ACC & rSum & CPU (s)" in table
    assert "50\\%, random" in table and "50\\%, within class" in table
    assert [line.count("--") for line in ours] == [1, 0, 0]  # without mismatch there is nothing to detect
    for figure in ("mismatch", "detection", "retrieval"):
        assert set(pd.read_csv(f"results/scene15-paper/figure-{figure}.csv")["noise_kind"]) == {
            "random",
            "within_class",
        }
    # Five methods, at three noise levels, with five seeds.
    assert n_runs(printed["corregen plan results/scene15-paper/"]) == 75
    if shutil.which("pdflatex"):
        compiled = subprocess.run(["pdflatex", "-halt-on-error", "main"], input="", capture_output=True, text=True)
        assert compiled.returncode == 0 and "Overfull" not in compiled.stdout, compiled.stdout


def test_clean_a_crawl(follow, monkeypatch):
    use_small_extractors()
    # The small extractors share no space, so the prompt gets a made-up embedding.
    monkeypatch.setattr("corregen.curate.inputs.prompts.joint_text_extractor", lambda data: (0, {"family": "tfidf"}))
    monkeypatch.setattr("corregen.curate.inputs.prompts.embed_texts", lambda entry, texts: -np.ones((1, 40)))
    header = ["id", "image", "caption"]
    rows = [row[:3] for row in save_pairs(Path(), count=100, swapped=[5])]
    make_distinct("my images")
    duplicate = ["again", *rows[1][1:]]
    write_rows(Path("crawl.csv"), [header, *rows[:90], duplicate])
    write_rows(Path("test.csv"), [header, *rows[89:93]])
    write_rows(Path("new.csv"), [header, rows[0], *rows[92:]])

    follow("clean-a-crawl.md")

    left_out = {row[0] for row in [*rows[:90], duplicate]} - set(pd.read_parquet("clean.parquet")["id"])
    assert left_out in ({"005", "089", "001"}, {"005", "089", "again"})
    assert list(Path("shards").rglob("*.tar"))
    assert pd.read_parquet("new-clean.parquet")["id"].tolist() == [row[0] for row in rows[93:]]


def test_fix_a_catalogue(follow):
    use_small_extractors()
    products = pd.DataFrame(save_pairs(Path(), count=100, swapped=[33]), columns=["id", "image", "title", "category"])
    make_distinct("my images")
    products["id"] = "p1" + products["id"]
    products["colour"] = products["category"].map({"kind0": "red", "kind1": "green", "kind2": "blue"})
    products.loc[[6, 96], "colour"] = "blue"
    products[:90].to_csv("products.csv", index=False)
    products[90:].to_csv("new-products.csv", index=False)

    follow("fix-a-catalogue.md")

    changes = read_csv("fixed.csv.changes.csv")["after"].to_dict()
    assert changes == {"p1006": "red", "p1033": "Acme black running shoe", "p1051": "grey"}
    fixed = read_csv("fixed.csv")
    assert len(fixed) == 90
    assert fixed.loc["p1033", "title"] == "Acme black running shoe"
    assert read_csv("checked.csv").loc["p1096", "issues"] == "wrong_colour"


def test_find_label_errors(follow):
    use_small_extractors()
    for number in range(90):
        split = "train" if number < 75 else "test"
        save_stripes(Path(f"photos/{split}/kind{number % 3}/{number}.png"), number % 3, number)
    make_distinct("photos")
    Path("photos/train/kind0/0.png").rename("photos/train/kind1/0.png")
    shutil.copy("photos/test/kind0/75.png", "photos/train/kind0/leaked.png")
    Image.new("L", (32, 32)).save("photos/train/kind0/blank.png")

    follow("find-label-errors.md")

    assert read_csv("label-errors.csv")["label_suggested"].to_dict() == {"train/kind1/0.png": "kind0"}
    before = {path.name for path in Path("photos").rglob("*.png")}
    after = {path.name for path in Path("clean").rglob("*.png")}
    assert before - after == {"leaked.png", "blank.png"}
    assert Path("clean/train/kind0/0.png").exists() and Path("strict/train/kind0/0.png").exists()
