"""Extraction from files, beside a plain float32 loop over transformers, two faster runtimes and an earlier release."""

import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from PIL import Image
from timing import DATA, EARLIER, HAS_GPU, Row, in_turn
from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

import extractors
from corregen.nn.hardware import choose_precision
from corregen.numeric.scaling import unit
from extractors.catalogue import entry
from extractors.images import read_image
from extractors.texts import clean

DEVICE = torch.device("cuda" if HAS_GPU else "cpu")
_ON_REQUEST = """
import sys, extractors
name, device, precision, *items = sys.argv[1:]
extractor = extractors.create(name, device=device, precision=precision)
while True:
    print(len(extractor(items)), flush=True)
    input()
"""
Items = Sequence[str] | Sequence[Path]


class Tower(torch.nn.Module):
    def __init__(self, name: str, model: str) -> None:
        super().__init__()
        self.name, whole = name, AutoModel.from_pretrained(model)
        self.body = getattr(whole, "text_model" if name == "siglip-text" else "vision_model", whole)

    def forward(self, values: torch.Tensor, mask: torch.Tensor | None = None) -> torch.Tensor:
        if self.name == "bert":
            return (self.body(values, mask).last_hidden_state * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)
        return self.body(values).pooler_output if "siglip" in self.name else self.body(values).last_hidden_state[:, 0]


class PlainLoop:
    """`runtime` is float32, bfloat16 (the model simply cast) or openvino (with its defaults)."""

    def __init__(self, name: str, model: str, runtime: str, example: Items) -> None:
        self.name, self.is_text = name, isinstance(example[0], str)
        self.prepare = (AutoTokenizer if self.is_text else AutoImageProcessor).from_pretrained(model)
        self.type = torch.bfloat16 if runtime == "bfloat16" else torch.float32
        self.batch_size = 32 if runtime == "float32" or HAS_GPU else 8
        self.run: Callable[..., torch.Tensor] = Tower(name, model).eval().to(DEVICE, self.type)
        if runtime == "openvino":
            sys.modules.setdefault("openvino_telemetry", None)
            import openvino

            converted = openvino.convert_model(self.run, example_input=self.inputs(example[:2]))
            compiled = openvino.compile_model(converted, "CPU", {"INFERENCE_NUM_THREADS": torch.get_num_threads()})
            self.run = lambda *inputs: torch.from_numpy(compiled([value.numpy() for value in inputs])[0])

    def inputs(self, batch: Items) -> tuple[torch.Tensor, ...]:
        if not self.is_text:
            pixels = self.prepare([Image.open(path).convert("RGB") for path in batch], return_tensors="pt")
            return (pixels["pixel_values"].to(DEVICE, self.type),)
        padding = "longest" if self.name == "bert" else "max_length"
        tokens = self.prepare(batch, padding=padding, truncation=True, return_tensors="pt").to(DEVICE)
        return (tokens["input_ids"], tokens["attention_mask"]) if self.name == "bert" else (tokens["input_ids"],)

    @torch.no_grad()
    def __call__(self, items: Items) -> np.ndarray:
        batches = (items[start : start + self.batch_size] for start in range(0, len(items), self.batch_size))
        return torch.cat([self.run(*self.inputs(batch)) for batch in batches]).float().cpu().numpy()


@contextmanager
def _earlier_extraction(*words: str) -> Iterator[dict[str, Callable[[], object]]]:
    """In a process that stays, so that it can take its turns with the others."""
    if not EARLIER:
        yield {}
        return
    options = {"cwd": EARLIER, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", _ON_REQUEST, *words], **options) as process:

        def again() -> int:
            print(file=process.stdin, flush=True)
            return int(process.stdout.readline())

        process.stdout.readline()
        yield {"the earlier release": again}
        process.kill()


def compared(name: str, items: Items, repeats: int, model: str | None = None) -> Iterator[Row]:
    precision, model = choose_precision("auto", DEVICE), model or entry(name)["model"]
    runtimes = ["float32", "bfloat16"] if HAS_GPU else ["float32", "bfloat16", "openvino"]
    loops = {"ours": extractors.create(name, model=model, device=str(DEVICE), precision=precision)}
    loops |= {runtime: PlainLoop(name, model, runtime, items) for runtime in runtimes}
    if not HAS_GPU:
        others = sorted({"int8", "float32"} - {precision})
        loops |= {f"ours in {own}": extractors.create(name, model=model, device="cpu", precision=own) for own in others}
    vectors = {key: unit(loop(items)) for key, loop in loops.items()}
    if name == "siglip":
        loops["`siglip-fast`"] = extractors.create("siglip-fast", device=str(DEVICE), precision=precision)
    with _earlier_extraction(name, str(DEVICE), precision, *map(str, items)) as earlier:
        works = {key: partial(loop, items) for key, loop in loops.items()} | earlier
        times = in_turn(list(works.values()), repeats, is_warm=True)
    rates = {key: len(items) / seconds for key, seconds in zip(works, times, strict=True)}
    is_near_best = rates["ours"] >= 0.9 * max(rates[key] for key in runtimes)
    work, measured = f"{name}, {precision}", ", ".join(f"{key} {rate:.1f}" for key, rate in rates.items())
    yield Row(work, f"a second: {measured}", "within 10 % of the fastest", is_near_best)
    for key, own, least in (("ours", work, 0.999), ("ours in int8", f"{name}, int8", 0.997)):
        if key in vectors:
            cosine = (vectors[key] * vectors["float32"]).sum(1).min()
            yield Row(own, f"least cosine to float32 {cosine:.5f}", str(least), cosine >= least)


def extraction(repeats: int) -> Iterator[Row]:
    if not (path := DATA / "recipes5k/labels.csv").exists():
        yield Row("extraction", "unmeasured: Recipes5k is missing", "", None)
        return
    table, scale = pd.read_csv(path).sample(frac=1, random_state=0), 16 if HAS_GPU else 1
    images = [path.parent / "images" / name for name in table["image"][: 24 * scale]]
    # The plain loop would read an escape such as \u00e8 as five letters, and so a different text.
    texts = list(map(clean, table["ingredients"][: 64 * scale]))
    for name in ("siglip", "siglip-text", "vit", "dinov2", "bert"):
        yield from compared(name, texts if name in ("siglip-text", "bert") else images, repeats)


def decoding(repeats: int) -> Iterator[Row]:
    """A smooth picture with a camera's grain, at quality 92."""
    random = np.random.default_rng(0)
    scene = Image.fromarray(random.integers(256, size=(60, 80, 3), dtype=np.uint8)).resize((4000, 3000))
    with TemporaryDirectory() as folder:
        grainy = np.asarray(scene) + random.normal(0, 3, (3000, 4000, 1))
        Image.fromarray(grainy.clip(0, 255).astype(np.uint8)).save(path := Path(folder, "a.jpg"), quality=92)
        prepare = extractors.create("siglip").prepare
        for work, then in (("decoding", lambda _: None), ("decoding and resizing", prepare)):
            ways = [lambda side=side, then=then: then(read_image(path, side)) for side in (None, 3 * 224)]
            whole, reduced = in_turn(ways, 3 * repeats)
            measured = f"{1 / reduced:.1f} a second, against {1 / whole:.1f} at full size"
            yield Row(f"{work} a JPEG of 12 megapixels for SigLIP", measured, "4x", whole >= 4 * reduced)
