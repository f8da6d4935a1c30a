"""`export --split` on folders that have splits already."""

from pathlib import Path

import pytest
from support import save_stripes

import corregen
from extractors.sources.bundled.folders import Folders


@pytest.mark.parametrize(
    ("image", "caption", "new_image"),
    [
        ("{split}/{kind}/{n}.png", "{split}/{kind}/{n}.txt", "{kind}"),
        ("{split}/{split}/{kind}/{n}.png", "{split}/{split}/{kind}/{n}.txt", "{kind}"),
        ("{kind}/{split}/{n}.png", "{kind}/{split}/{n}.txt", "{kind}"),
        ("images/{split}/{kind}/{n}.png", "captions/{split}/{kind}/{n}.txt", "images/{kind}"),
        ("{split}_images/{kind}/{n}.png", "{split}_captions/{kind}/{n}.txt", "{kind}"),
    ],
)
def test_old_splits_are_merged_and_each_image_keeps_its_class_and_caption(here, image, caption, new_image):
    kinds = ["frog", "truck"] if image.startswith("{kind}") else ["frog", "train"]
    expected = {}
    for seed in range(16):
        names = {"split": ["train", "test"][seed % 2], "kind": kinds[seed // 2 % 2], "n": seed // 4}
        path = save_stripes(Path("data", image.format(**names)), seed, seed)
        text = Path("data", caption.format(**names))
        text.parent.mkdir(parents=True, exist_ok=True)
        text.write_text(f"stripes of the seed {seed}")
        expected[path.read_bytes()] = (new_image.format(**names), text.read_text())
    run = corregen.cluster("data", 2, "phog-40,lbp-59", method="kmeans")
    clean = run.export("clean", split="train=0.75,val=0.25", keep="leak,near_duplicate,duplicate")

    found = {}
    for split in (clean / "train", clean / "val"):
        for sample in Folders(split, True, "utf-8", []).listing.samples:
            found[(split / sample.id).read_bytes()] = (str(Path(sample.id).parent), sample.shown_text(split, "utf-8"))
    assert found == expected


def test_a_class_called_train_is_kept_in_an_input_without_splits(here):
    kinds = ["rail/train", "road/car", "road/bus"]
    for seed in range(12):
        save_stripes(Path("data", kinds[seed % 3], f"{seed}.png"), seed, seed)
    run = corregen.cluster("data", 2, "phog-40,lbp-59", method="kmeans")
    clean = run.export("clean", split="a=0.5,b=0.5", keep="near_duplicate,duplicate")
    found = {int(path.stem): "/".join(path.relative_to(clean).parts[1:-1]) for path in clean.rglob("*.png")}
    assert found == dict(enumerate(kinds * 4))
