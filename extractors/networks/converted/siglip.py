"""Run the shipped SigLIP models from their conversions alone.

Importing PyTorch and transformers, and loading the checkpoint, take as long as embedding forty pairs.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from extractors import siglip
from extractors.base import Extractor
from extractors.catalogue import HubSettings, TextTransformerSettings
from extractors.images import ImageInput, read_image
from extractors.networks import CPU_BATCH_SIZE, OVERSAMPLING
from extractors.networks.converted.compiled import MODEL_FILE, PRECISIONS, Compiled, folder_of
from extractors.networks.converted.int8 import supports_int8
from extractors.networks.windows import WindowedTexts


def from_conversion(settings: HubSettings, device: str, precision: str) -> Extractor | None:
    """None for any other model or device, until it has been converted, and if this CPU lacks that precision."""
    if device != "cpu" or precision not in PRECISIONS or not siglip.is_shipped(settings):
        return None
    if not folder_of(settings, precision).exists():
        return None
    if precision == "int8" and not supports_int8():
        return None
    extractor: _Converted | None = None
    with suppress(RuntimeError):  # a damaged conversion is made again when PyTorch loads the model
        if isinstance(settings, TextTransformerSettings):
            if tokenizer := siglip.Tokenizer.of(settings):
                extractor = _Texts(settings, precision, tokenizer)
        elif config_file := settings.cached_file("preprocessor_config.json"):
            extractor = _Images(settings, precision, config_file)
    return extractor if extractor and extractor.precision == precision else None


class _Converted(Extractor):
    def __init__(self, settings: HubSettings, precision: str) -> None:
        limit = os.environ.get("OMP_NUM_THREADS", "")
        threads = int(limit) if limit.isdecimal() else 0
        self.network = Compiled(folder_of(settings, precision) / MODEL_FILE, precision, threads)
        self.precision = self.network.precision
        self.batch_size = settings.batch_size or CPU_BATCH_SIZE
        self.revision = settings.cached_revision()

    def facts(self) -> dict[str, Any]:
        return {"model_revision": self.revision, "precision": self.precision, "device": "cpu", "runtime": "openvino"}


class _Images(_Converted):
    def __init__(self, settings: HubSettings, precision: str, config_file: Path) -> None:
        super().__init__(settings, precision)
        config = json.loads(config_file.read_bytes())
        self._size = (config["size"]["width"], config["size"]["height"])
        self._resample = config["resample"]
        self._mean = np.array(config["image_mean"], np.float32) / config["rescale_factor"]
        self._std = np.array(config["image_std"], np.float32) / config["rescale_factor"]
        self.least_side = OVERSAMPLING * max(self._size)

    def prepare(self, item: ImageInput) -> np.ndarray:
        return np.asarray(read_image(item, self.least_side).resize(self._size, self._resample))

    def encode(self, prepared: list[np.ndarray]) -> np.ndarray:
        pixels = (np.stack(prepared) - self._mean) / self._std
        return self.network([np.ascontiguousarray(pixels.transpose(0, 3, 1, 2))])


class _Texts(WindowedTexts, _Converted):
    max_tokens = siglip.N_POSITIONS
    n_special_tokens = 1

    def __init__(self, settings: TextTransformerSettings, precision: str, tokenizer: siglip.Tokenizer) -> None:
        super().__init__(settings, precision)
        self._tokenizer = tokenizer
        self.windows = settings.windows
        self.by_sentence = settings.by_sentence

    def count_tokens(self, texts: list[str]) -> list[int]:
        return [len(self._tokenizer(text)) for text in texts]

    def encode(self, prepared: list[str]) -> np.ndarray:
        return self.network([self._tokenizer.padded(prepared)])
