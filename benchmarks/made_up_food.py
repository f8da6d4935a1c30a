"""A stand-in for UPMC Food-101 and its networks, on which the headline command runs with no download."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

_COMMON = ["salt", "stir", "serve"]
_MOST_CLASSES = 101


def _words_of(kind: int) -> list[str]:
    return [f"{part}{kind}" for part in ("fruit", "meat", "spice")]


def write_food101(data_dir: Path, n_pairs: int, n_classes: int = 3) -> None:
    root = data_dir / "upmc-food101"
    looks = np.random.default_rng(0).integers(256, size=(n_classes, 6, 6, 3))

    def write_pair(row: int) -> str:
        random = np.random.default_rng(row)
        kind = row % n_classes
        name = f"images/test/dish{kind}/dish{kind}_{row}.jpg"
        pixels = (looks[kind] + random.normal(0, 80, looks[kind].shape)).clip(0, 255).astype(np.uint8)
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).resize((400, 300)).save(root / name)
        text = " ".join(random.choice([*_words_of(kind), *_COMMON], 40))
        return json.dumps({"id": f"dish{kind}_{row}", "label": f"dish{kind}", "text": text, "img": name})

    with ThreadPoolExecutor() as pool:
        records = list(pool.map(write_pair, range(n_pairs)))
    (root / "test.jsonl").write_text("\n".join(records))


def save_random_models(folder: Path) -> dict[str, str]:
    """The folders of a ViT and a BERT of the usual size."""
    import transformers  # slow to import

    transformers.ViTModel(transformers.ViTConfig()).save_pretrained(folder / "vit")
    transformers.ViTImageProcessor().save_pretrained(folder / "vit")
    words = [word for kind in range(_MOST_CLASSES) for word in _words_of(kind)]
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *_COMMON, *words]
    transformers.BertModel(transformers.BertConfig(vocab_size=len(tokens))).save_pretrained(folder / "bert")
    vocabulary = {token: index for index, token in enumerate(tokens)}
    transformers.BertTokenizer(vocab=vocabulary).save_pretrained(folder / "bert")
    return {name: str(folder / name) for name in ("vit", "bert")}
