"""A small stand-in for UPMC Food-101, on which the headline command runs with no download but the models'."""

import json
from pathlib import Path

import numpy as np
from PIL import Image

_DISHES = {"apple_pie": "apple sugar crust", "beef_tartare": "beef caper yolk", "miso_soup": "miso tofu seaweed"}
_COMMON = ["salt", "stir", "serve"]
WORDS = [*" ".join(_DISHES.values()).split(), *_COMMON]


def write_food101(data_dir: Path, n_pairs: int) -> None:
    random, root, records = np.random.default_rng(0), data_dir / "upmc-food101", []
    looks = random.integers(256, size=(len(_DISHES), 6, 6, 3))
    for row in range(n_pairs):
        dish, words = list(_DISHES.items())[kind := row % len(_DISHES)]
        pixels = (looks[kind] + random.normal(0, 30, looks[kind].shape)).clip(0, 255).astype(np.uint8)
        (root / (name := f"images/test/{dish}/{dish}_{row}.jpg")).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).resize((400, 300)).save(root / name)
        text = " ".join(random.choice([*words.split(), *_COMMON], 40))
        records.append(json.dumps({"id": f"{dish}_{row}", "label": dish, "text": text, "img": name}))
    (root / "test.jsonl").write_text("\n".join(records))
