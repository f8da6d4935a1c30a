"""Any image or text checkpoint that transformers can load."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor
from transformers import AutoConfig, AutoImageProcessor, AutoModel, AutoTokenizer

from extractors.catalogue import TextTransformerSettings, TransformerSettings
from extractors.errors import ExtractionError
from extractors.images import Picture, read_image
from extractors.networks.base import NeuralExtractor, loading, probe_pictures
from extractors.networks.shortcuts import finish_first_token_only
from extractors.texts import TextExtractor


def _cached_or_fetched(load: Callable[..., Any], model: str, **options: Any) -> Any:
    """Left to itself, transformers asks the hub first, and without a network it waits or fails."""
    try:
        return load(model, local_files_only=True, **options)
    except Exception:  # what a missing file raises depends on the class that wanted it
        return load(model, **options)


@contextmanager
def _quietly() -> Iterator[None]:
    """The report of unused heads is noise, and missing weights are checked afterwards."""
    logging = transformers.logging
    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


class _Checkpoint(NeuralExtractor):
    """`pooling` is 'cls' (the first token), 'mean' (over the real tokens) or 'pooler' (the checkpoint's own head)."""

    tower: str
    projection: str

    def __init__(self, settings: TransformerSettings, device: str, precision: str) -> None:
        model, trust_remote_code = settings.model, settings.trust_remote_code
        source: dict[str, Any] = {"revision": settings.revision, "trust_remote_code": trust_remote_code}
        with loading(model), _quietly():
            self.preprocessor = _cached_or_fetched(self._preprocessor, model, **source)
            if settings.pretrained:
                whole, report = _cached_or_fetched(
                    AutoModel.from_pretrained, model, dtype=torch.float32, output_loading_info=True, **source
                )
            else:
                config = _cached_or_fetched(AutoConfig.from_pretrained, model, **source)
                whole, report = AutoModel.from_config(config, trust_remote_code=trust_remote_code), {"missing_keys": []}
        # Only now is the model's config sure to be on this machine.
        self.adjusted = settings.model_dump() | settings.adjustments()
        pooling = self.adjusted["pooling"] or "mean"
        if "mask_ratio" in self.adjusted:
            whole.config.mask_ratio = self.adjusted["mask_ratio"]
        if untrained := [key for key in report["missing_keys"] if "pooler" not in key and "mask_token" not in key]:
            raise ExtractionError(f"'{model}' lacks weights such as {untrained[0]}, so its vectors would be random")
        if pooling == "pooler" and any("pooler" in key for key in report["missing_keys"]):
            raise ExtractionError(f"'{model}' has no trained pooler, so it would be random; set pooling to cls or mean")
        self.pooling, self.model = pooling, model
        # Of a two-tower model such as SigLIP or CLIP, and of an encoder-decoder, only one part is needed.
        self.body = whole.get_encoder() if whole.config.is_encoder_decoder else getattr(whole, self.tower, whole)
        self.head = getattr(whole, self.projection, torch.nn.Identity())
        super().__init__(torch.nn.ModuleList([self.body, self.head]), settings, device, precision)

    @abstractmethod
    def _preprocessor(self, model: str, **source: Any) -> Any: ...

    def pooled(self, inputs: dict[str, Tensor]) -> Tensor:
        inputs = {name: value.to(self.device) for name, value in inputs.items()}
        output = self.body(**inputs)
        if self.pooling == "pooler":
            if getattr(output, "pooler_output", None) is None:
                raise ExtractionError(f"'{self.model}' has no pooler; set pooling to cls or mean")
            return self.head(output.pooler_output)
        states = output.last_hidden_state
        if states.ndim == 4:  # a convolutional feature map
            return states.mean((2, 3))
        if self.pooling == "cls":
            return states[:, 0]
        weights = inputs.get("attention_mask", torch.ones_like(states[..., 0]))[..., None].float()
        return (states * weights).sum(1) / weights.sum(1).clamp_min(1)


class ImageModel(_Checkpoint):
    tower, projection = "vision_model", "visual_projection"
    cpu_batch_size = 4

    def __init__(self, settings: TransformerSettings, device: str, precision: str) -> None:
        super().__init__(settings, device, precision)
        if any("cls_token" in name or "class_embedding" in name for name, _ in self.body.named_parameters()):
            self.pooling = self.adjusted["pooling"] or "cls"
        elif settings.pooling == "cls":
            raise ExtractionError(f"'{self.model}' has no CLS token; set pooling to mean or pooler")
        if self.body.config.model_type == "vit" and self.pooling != "mean":
            finish_first_token_only(self.body)
        self.check_batches(settings, probe_pictures())

    def _preprocessor(self, model: str, **source: Any) -> Any:
        return AutoImageProcessor.from_pretrained(model, **source)

    def prepare(self, item: Picture) -> Tensor:
        return self.preprocessor(images=read_image(item), return_tensors="pt")["pixel_values"][0]

    def forward(self, prepared: list[Tensor]) -> Tensor:
        return self.pooled({"pixel_values": torch.stack(prepared)})


class TextModel(_Checkpoint, TextExtractor):
    tower, projection = "text_model", "text_projection"

    def __init__(self, settings: TextTransformerSettings, device: str, precision: str) -> None:
        super().__init__(settings, device, precision)
        tokenizer = self.preprocessor
        tokenizer.padding_side = "right"
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        positions = getattr(self.body.config, "max_position_embeddings", settings.max_tokens)
        self.max_tokens = min(settings.max_tokens, tokenizer.model_max_length, positions)
        self.padding, self.truncated = self.adjusted["padding"], 0
        cure = "set its padding to max_length" if self.padding == "longest" else "use another model"
        self.check_batches(settings, ["a pie", "a much longer text, which the first one has to be padded to"], cure)

    def _preprocessor(self, model: str, **source: Any) -> Any:
        tokenizer = AutoTokenizer.from_pretrained(model, **source)
        # Without its files a tokenizer is made empty, and reads every word as unknown. U+2581 is a space.
        if not tokenizer.get_vocab().keys() - {*tokenizer.all_special_tokens, "\u2581"}:
            raise ExtractionError("its tokenizer's files are missing")
        return tokenizer

    def prepare(self, item: str | Path | None) -> str:
        text = super().prepare(item)
        return text.lower() if self.adjusted["lowercase"] else text

    def order(self, items: Sequence[str | Path | None]) -> Sequence[int]:
        """Texts of like length go together, so that little time is spent on padding."""
        return sorted(range(len(items)), key=lambda row: -_length(items[row]))

    def forward(self, prepared: list[str]) -> Tensor:
        limits = {"truncation": True, "max_length": self.max_tokens, "padding": self.padding}
        return self.pooled(dict(self.preprocessor(prepared, return_tensors="pt", **limits)))

    def measure(self, prepared: list[str]) -> np.ndarray:
        """Each text's number of tokens, counted up to one more than the model takes."""
        probe = self.preprocessor(prepared, truncation=True, max_length=self.max_tokens + 1)["input_ids"]
        self.truncated += sum(len(tokens) > self.max_tokens for tokens in probe)
        return np.array([(len(tokens),) for tokens in probe], [("tokens", "<u4")])

    def facts(self) -> dict[str, Any]:
        return {**super().facts(), "truncated_texts": self.truncated, "max_tokens": self.max_tokens}


def _length(item: str | Path | None) -> int:
    if isinstance(item, Path):
        return item.stat().st_size if item.is_file() else 0
    return len(item or "")
