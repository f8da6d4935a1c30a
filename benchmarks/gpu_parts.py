"""The parts of gpu.py. A row whose target begins with "check" is about the result, and the others are about speed."""

import inspect
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import training_speed
import transformers
from extraction_speed import compared
from made_up_food import WORDS, write_food101
from sklearn.metrics import adjusted_rand_score
from timing import Row, seconds
from training_speed import against_baseline, synthetic

from corregen import CANDY, CorreGen, PairMixture
from corregen.io.feature_file import read_feature_file
from corregen.methods import _steps as steps
from corregen.pipeline.settings.config import Configuration
from corregen.validation import FEWEST_ROWS_FOR_CARD

_SMALL = {"epochs": 4, "widths": (32, 8), "batch_size": 64, "negatives": 2, "precision": "float32", "random_state": 0}


def parts(folder: Path, is_small: bool) -> dict[str, Callable[[], Iterator[Row]]]:
    write_food101(folder / "data", 24 if is_small else 256)
    models = _save_models(folder, is_small)
    catalogue = Configuration().values.method_catalogue
    networks = [name for name, entry in catalogue.items() if entry.gpu and not entry.like and name != "corregen-plus"]
    return {
        **{name: partial(_network, name) for name in networks},
        **{name: partial(_mixture, name) for name in ("pair-mixture", "corregen-plus")},
        "the headline command": partial(_headline, folder, models, is_small),
        "extraction": partial(_extraction, folder, models),
        "training": partial(_training, is_small),
    }


def _save_models(folder: Path, is_small: bool) -> dict[str, str]:
    """ViT and BERT with random weights, which are as slow as trained ones."""
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2} if is_small else {}
    transformers.ViTModel(transformers.ViTConfig(**sizes)).save_pretrained(folder / "vit")
    transformers.ViTImageProcessor().save_pretrained(folder / "vit")
    tokens = {token: index for index, token in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS])}
    transformers.BertModel(transformers.BertConfig(vocab_size=len(tokens), **sizes)).save_pretrained(folder / "bert")
    transformers.BertTokenizer(vocab=tokens).save_pretrained(folder / "bert")
    return {name: str(folder / name) for name in ("vit", "bert")}


def _built(name: str, device: str) -> object:
    kind = steps.method_class(Configuration().method(name, "digits").estimator)
    known = inspect.signature(kind).parameters
    return kind(4, device=device, **{key: value for key, value in _SMALL.items() if key in known})


def _network(name: str) -> Iterator[Row]:
    """The devices draw other random numbers, so their losses are only alike. With the same weights they must agree."""
    views = synthetic(512, (24, 16), 4)
    on_card, on_cpu = (_built(name, device).fit(views) for device in ("cuda", "cpu"))
    vectors = on_card.transform(views)
    error = np.abs(vectors - on_card.set_params(device="cpu").transform(views)).max() / np.abs(vectors).max()
    ours, theirs = on_card.loss_curve_[-1], on_cpu.loss_curve_[-1]
    measured = f"last loss {ours:.4g} against {theirs:.4g}; the same weights differ by {error:.0e}"
    yield Row(name, measured, "check: 30 % and 1e-3", abs(ours - theirs) <= 0.3 * abs(theirs) and error < 1e-3)


def _mixture(name: str) -> Iterator[Row]:
    views = synthetic(FEWEST_ROWS_FOR_CARD, (24, 16), 4)
    views[1][:500] = views[1][500::-1][:500].copy()
    on_card, on_cpu = (_built(name, device).fit(views) for device in ("cuda", "cpu"))
    agreement = adjusted_rand_score(on_card.labels_, on_cpu.labels_)
    error = np.abs(on_card.pair_trust_ - on_cpu.pair_trust_).mean()
    measured = f"ARI {agreement:.3f} to the CPU's clusters; trust differs by {error:.3f}"
    yield Row(name, measured, "check: 0.9 and 0.03", agreement > 0.9 and error < 0.03)


def _headline(folder: Path, models: dict[str, str], is_small: bool) -> Iterator[Row]:
    config = {"data_dir": str(folder / "data"), "extractors": {name: {"model": models[name]} for name in models}}
    config |= {"epochs": 2, "settings": {"corregen": {"widths": [8, 4]}}} if is_small else {}
    (folder / "settings.json").write_text(json.dumps(config))
    line = "run --cores 8 --resources gpu=2 --configfile settings.json -- results/food101/"
    start = time.perf_counter()
    subprocess.run(
        [Path(sys.executable).with_name("corregen"), *line.split()], cwd=folder, check=True, stdout=sys.stderr
    )
    yield Row("the headline command", f"{time.perf_counter() - start:.0f} s", "", None)
    cache = folder / "cache/food101"
    devices = [read_feature_file(path).about["device"] for path in cache.glob("features/*/*.h5")]
    is_trained = "using GPU" in next(cache.glob("train/corregen-mr*/train.log")).read_text()
    yield Row("its jobs", f"extracted on {devices}", "check: on the card", set(devices) == {"cuda"} and is_trained)


def _extraction(folder: Path, models: dict[str, str]) -> Iterator[Row]:
    root = folder / "data/upmc-food101"
    records = [json.loads(line) for line in (root / "test.jsonl").read_text().splitlines()]
    for name, items in {"vit": [root / r["img"] for r in records], "bert": [r["text"] for r in records]}.items():
        speed, likeness = compared(name, items, 2, models[name])
        yield from (speed, likeness._replace(target=f"check: {likeness.target}"))


def _training(is_small: bool) -> Iterator[Row]:
    views, options = synthetic(4485, (59, 20), 15), {}
    if is_small:
        views, options = [view[:32] for view in views], {"batch_size": 32, "widths": (8, 4)}
        training_speed.SIDES["cuda"] = 16
    for kind, target in ((CorreGen, 20), (CANDY, 3)):
        work = f"{kind.__name__} at Scene15's size"
        yield from against_baseline(work, kind(3 if is_small else 15, device="cuda", **options), views, target, 2)
    views, n_clusters = (views, 3) if is_small else (synthetic(22_716, (768, 768), 101), 101)
    fits = (partial(PairMixture(n_clusters, device=device).fit, views) for device in ("cuda", "cpu"))
    yield Row(
        "`pair-mixture` at Food-101's size",
        "{:.0f} s against {:.0f} s on the CPU".format(*map(seconds, fits)),
        "",
        None,
    )
