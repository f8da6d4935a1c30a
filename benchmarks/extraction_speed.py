"""ViT and BERT, from files, against a plain float32 loop over transformers."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image
from timing import DATA, HAS_GPU, Row, in_turn
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

import extractors
from corregen.nn.hardware import choose_precision
from corregen.numeric.scaling import unit
from extractors.texts import clean

DEVICE = torch.device("cuda" if HAS_GPU else "cpu")
_BATCH = 32


class PlainLoop:
    def __init__(self, name: str, model: str) -> None:
        self.is_text = name == "bert"
        self.prepare = (AutoTokenizer if self.is_text else AutoImageProcessor).from_pretrained(model)
        self.model = AutoModel.from_pretrained(model, add_pooling_layer=False).eval().to(DEVICE)

    @torch.no_grad()
    def __call__(self, items: Sequence[str | Path]) -> np.ndarray:
        vectors = []
        for start in range(0, len(items), _BATCH):
            batch = items[start : start + _BATCH]
            if self.is_text:
                inputs = self.prepare(batch, padding=True, truncation=True, return_tensors="pt").to(DEVICE)
                mask = inputs["attention_mask"][..., None]
                vectors.append((self.model(**inputs).last_hidden_state * mask).sum(1) / mask.sum(1))
            else:
                inputs = self.prepare([Image.open(path).convert("RGB") for path in batch], return_tensors="pt")
                vectors.append(self.model(**inputs.to(DEVICE)).last_hidden_state[:, 0])
        return torch.cat(vectors).cpu().numpy()


def extraction(repeats: int) -> Iterator[Row]:
    if not (path := DATA / "recipes5k/labels.csv").exists():
        yield Row("ViT and BERT", "unmeasured: Recipes5k is missing", "2.5x the plain loop", None)
        return
    table, precision = pd.read_csv(path).sample(frac=1, random_state=0), choose_precision("auto", DEVICE)
    scale = 16 if HAS_GPU else 1
    images = [path.parent / "images" / name for name in table["image"][: 32 * scale]]
    # The plain loop would read an escape such as \u00e8 as five letters, and so a different text.
    texts = list(map(clean, table["ingredients"][: 192 * scale]))
    for name, items in (("vit", images), ("bert", texts)):
        ours = extractors.create(name, device=str(DEVICE), precision=precision)
        loops, found = [ours, PlainLoop(name, ours.model)], {}
        fast, plain = in_turn([lambda f=f, found=found, x=items: found.update({f: f(x)}) for f in loops], repeats)
        cosine = float(np.prod([unit(vectors) for vectors in found.values()], axis=0).sum(1).min())
        work = f"{name} on {len(items)} of Recipes5k, {DEVICE.type.upper()}, {precision}"
        measured = f"{plain / fast:.1f}x: {len(items) / fast:.1f} a second against {len(items) / plain:.1f}"
        is_met = plain >= 2.5 * fast if precision == "bfloat16" else None
        yield Row(work, measured, "2.5x the plain loop, with bfloat16", is_met)
        yield Row(work, f"least cosine to it {cosine:.5f}", "0.999", cosine >= 0.999)
