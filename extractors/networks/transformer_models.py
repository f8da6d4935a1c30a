"""Any image or text checkpoint that transformers can load."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from transformers import AutoConfig, AutoImageProcessor, AutoModel, AutoTokenizer

from extractors.base import Encoded
from extractors.catalogue import ImageTransformerSettings, TextTransformerSettings, TransformerSettings
from extractors.errors import ExtractionError, UnreadableError
from extractors.images import ImageInput, read_image
from extractors.networks.base import ImageNetwork, NeuralExtractor, loading
from extractors.networks.converted import Inputs
from extractors.networks.resizing import quickest_transform
from extractors.sentence_checkpoints.layers import SentenceLayers
from extractors.sentences import MAX_TOKENS_READ, MIN_SENTENCES, sentences_of, windows_of
from extractors.texts import TEXT_MEASURES, TextExtractor, read_text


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
    verbosity = logging.get_verbosity()
    had_bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


class _Pooled(nn.Module):
    """`pooling` is 'cls' (the first token), 'mean' (over the real tokens) or 'pooler' (the checkpoint's own head)."""

    def __init__(self, model: str, body: Any, head: nn.Module, pooling: str) -> None:
        super().__init__()
        self.model = model
        self.body = body
        self.head = head
        self.pooling = pooling
        self.options: dict[str, Any] = {}
        self.sentence_layers: SentenceLayers | None = None
        """They take the place of `pooling`."""

    def forward(self, **inputs: Tensor) -> Tensor:
        output = self.body(**inputs, **self.options)
        if self.pooling == "pooler":
            if getattr(output, "pooler_output", None) is None:
                raise ExtractionError(f"'{self.model}' has no pooler; set pooling to cls or mean")
            return self.head(output.pooler_output)
        states = output.last_hidden_state
        if self.sentence_layers is not None:
            return self.sentence_layers(states, inputs["attention_mask"])
        if states.ndim == 4:  # a convolutional feature map
            return states.mean((2, 3))
        if self.pooling == "cls":
            return states[:, 0]
        weights = inputs.get("attention_mask", torch.ones_like(states[..., 0]))[..., None].float()
        return (states * weights).sum(1) / weights.sum(1).clamp_min(1)


class _Checkpoint(ABC):
    """The loading that image and text models share."""

    tower: str
    projection: str
    """The attributes of a two-tower model that hold this modality's encoder and its projection head."""

    def _load(self, settings: TransformerSettings) -> _Pooled:
        model = settings.model
        source: dict[str, Any] = {"revision": settings.revision, "trust_remote_code": settings.trust_remote_code}
        with loading(model), _quietly():
            self.preprocessor = _cached_or_fetched(self._preprocessor, model, **source)
            if settings.pretrained:
                full_model, report = _cached_or_fetched(
                    AutoModel.from_pretrained, model, dtype=torch.float32, output_loading_info=True, **source
                )
                missing_keys = report["missing_keys"]
            else:
                config = _cached_or_fetched(AutoConfig.from_pretrained, model, **source)
                full_model = AutoModel.from_config(config, trust_remote_code=settings.trust_remote_code)
                missing_keys = []
        # Only now is the model's config sure to be on this machine.
        self.adjusted = settings.model_dump() | settings.adjustments()
        pooling = self.adjusted["pooling"] or "mean"
        if "mask_ratio" in self.adjusted:
            full_model.config.mask_ratio = self.adjusted["mask_ratio"]
        untrained = [key for key in missing_keys if "pooler" not in key and "mask_token" not in key]
        if untrained:
            raise ExtractionError(f"'{model}' lacks weights such as {untrained[0]}, so its vectors would be random")
        if pooling == "pooler" and any("pooler" in key for key in missing_keys):
            raise ExtractionError(f"'{model}' has no trained pooler, so it would be random; set pooling to cls or mean")
        self.model = model
        # Of a two-tower model such as SigLIP or CLIP, and of an encoder-decoder, only one part is needed.
        if full_model.config.is_encoder_decoder:
            body = full_model.get_encoder()
        else:
            body = getattr(full_model, self.tower, full_model)
        head = getattr(full_model, self.projection, nn.Identity())
        return _Pooled(model, body, head, pooling)

    @abstractmethod
    def _preprocessor(self, model: str, **source: Any) -> Any: ...


class ImageModel(_Checkpoint, ImageNetwork):
    tower = "vision_model"
    projection = "visual_projection"
    input_name = "pixel_values"

    def __init__(self, settings: ImageTransformerSettings, device: str, precision: str) -> None:
        network = self._load(settings)
        self.image_size = settings.image_size
        weight_names = (name for name, _ in network.body.named_parameters())
        if any("cls_token" in name or "class_embedding" in name for name in weight_names):
            network.pooling = self.adjusted["pooling"] or "cls"
        elif settings.pooling == "cls":
            raise ExtractionError(f"'{self.model}' has no CLS token; set pooling to mean or pooler")
        if network.body.config.model_type == "vit" and network.pooling != "mean":
            _finish_one_token_only(network.body, "layers", slice(1))
        if self.image_size and "interpolate_pos_encoding" in signature(network.body.forward).parameters:
            network.options["interpolate_pos_encoding"] = True
        probe = self.probes()[-1]
        self.is_traceable = "spatial_shapes" not in self.preprocessor(images=probe, return_tensors="pt")
        if self.is_traceable:
            self.transform, self.mean, self.std = quickest_transform(self.preprocessor, probe)
        elif self.image_size:
            raise ExtractionError(f"'{self.model}' keeps each image's own shape, so it takes no image_size")
        super().__init__(network, settings, device, precision)
        if self.image_size:
            try:
                self(self.probes()[:1])
            except (RuntimeError, ValueError) as error:
                raise ExtractionError(f"'{self.model}' cannot take images of image_size {self.image_size}") from error
        self.check_batches(settings)

    def _preprocessor(self, model: str, **source: Any) -> Any:
        return AutoImageProcessor.from_pretrained(model, **source)

    def prepare(self, item: ImageInput) -> Any:
        if self.is_traceable:
            return super().prepare(item)
        # A NaFlex model takes patches, with a mask and the shape that they came from.
        return self.preprocessor(images=read_image(item, self.least_side), return_tensors="pt")

    def inputs(self, prepared: list[Any]) -> Inputs:
        if not self.is_traceable:
            return {name: torch.cat([item[name] for item in prepared]).to(self.device) for name in prepared[0]}
        pixels = super().inputs(prepared)[self.input_name]
        if self.image_size:
            pixels = nn.functional.interpolate(pixels, self.image_size, mode="bicubic", antialias=True)
        return {self.input_name: pixels}

    def _input_side(self) -> int:
        if self.is_traceable:
            return self.image_size or super()._input_side()
        return int(self.preprocessor.patch_size * self.preprocessor.max_num_patches**0.5)


def _finish_one_token_only(body: nn.Module, layers: str, token: slice) -> None:
    """No attention follows the last MLP, so it can skip the tokens that are not read. Their states are then wrong."""
    with suppress(AttributeError):
        last_mlp = body.get_submodule(layers)[-1].mlp  # type: ignore[index]
        last_mlp.register_forward_pre_hook(lambda _, inputs: inputs[0][:, token])


class TextModel(_Checkpoint, NeuralExtractor, TextExtractor):
    tower = "text_model"
    projection = "text_projection"

    def __init__(self, settings: TextTransformerSettings, device: str, precision: str) -> None:
        network = self._load(settings)
        tokenizer = self.preprocessor
        tokenizer.padding_side = "right"
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        if "layers" in self.adjusted:
            network.sentence_layers = SentenceLayers(self.adjusted["layers"], settings.checkpoint())
        max_tokens = self.adjusted["max_tokens"]
        positions = getattr(network.body.config, "max_position_embeddings", max_tokens)
        self.max_tokens = min(max_tokens, tokenizer.model_max_length, positions)
        self.padding = self.adjusted["padding"]
        self.windows = settings.windows
        self.by_sentence = settings.by_sentence
        self.truncated = 0
        if network.body.config.model_type == "siglip_text_model" and network.pooling == "pooler":
            _finish_one_token_only(network.body, "encoder.layers", slice(-1, None))
        super().__init__(network, settings, device, precision)
        advice = "set its padding to max_length" if self.padding == "longest" else "use another model"
        self.check_batches(settings, advice)

    def probes(self) -> list[str]:
        return ["a pie", "a much longer text, which the first one has to be padded to", "hot soup " * self.max_tokens]

    def _preprocessor(self, model: str, **source: Any) -> Any:
        tokenizer = AutoTokenizer.from_pretrained(model, **source)
        # Without its files a tokenizer is made empty, and reads every word as unknown. U+2581 is a space.
        real_tokens = tokenizer.get_vocab().keys() - {*tokenizer.all_special_tokens, "\u2581"}
        if not real_tokens:
            raise ExtractionError("its tokenizer's files are missing")
        return tokenizer

    def prepare(self, item: str | Path | None) -> str:
        text = super().prepare(item)
        return text.lower() if self.adjusted["lowercase"] else text

    def order(self, items: Sequence[str | Path | None]) -> Sequence[int]:
        """Texts of similar length go together, so that little time is spent on padding."""
        return sorted(range(len(items)), key=lambda row: -_length(items[row]))

    def inputs(self, prepared: list[str]) -> Inputs:
        tokens = self.preprocessor(
            prepared, return_tensors="pt", truncation=True, max_length=self.max_tokens, padding=self.padding
        )
        return dict(tokens.to(self.device))

    def measure(self, prepared: list[str]) -> np.ndarray:
        """Each text's number of tokens, counted up to one more than the model takes."""
        token_ids = self.preprocessor(prepared, truncation=True, max_length=self.max_tokens + 1)["input_ids"]
        return np.array([(len(tokens),) for tokens in token_ids], TEXT_MEASURES)

    def facts(self) -> dict[str, Any]:
        return {**super().facts(), "truncated_texts": self.truncated, "max_tokens": self._token_limit}

    @property
    def _token_limit(self) -> int:
        return MAX_TOKENS_READ if self.windows else self.max_tokens

    def stream(
        self, items: Sequence[Any], threads: int, load: Callable[[Any], Any] = lambda item: item, may_fork: bool = True
    ) -> Iterator[Encoded]:
        """The texts that are read in one piece come first, and then those that are read in windows."""
        is_long = [self.windows and self._is_long(load(item)) for item in items]
        short_rows = [row for row in range(len(items)) if not is_long[row]]
        long_rows = [row for row in range(len(items)) if is_long[row]]
        for batch in super().stream([items[row] for row in short_rows], threads, load, may_fork):
            if batch.measures is not None:
                self.truncated += int((batch.measures["tokens"] > self._token_limit).sum())
            failures = {short_rows[place]: reason for place, reason in batch.failures.items()}
            yield batch._replace(rows=[short_rows[place] for place in batch.rows], failures=failures)
        for start in range(0, len(long_rows), self.batch_size):
            rows = long_rows[start : start + self.batch_size]
            yield self._encoded_in_windows(rows, [read_text(load(items[row])) for row in rows])

    def _is_long(self, item: str | Path | None) -> bool:
        try:
            raw = read_text(item)
            if self.by_sentence and len(sentences_of(raw)) >= MIN_SENTENCES:
                return bool(self.prepare(raw))
            # A token has at least one byte, so most texts need not be tokenised to tell.
            return len(raw.encode(errors="replace")) > self._room and not self._fits(self.prepare(raw))
        except UnreadableError:  # it is reported with the short texts
            return False

    def _fits(self, prepared: str) -> bool:
        return bool(self.measure([prepared])["tokens"][0] <= self.max_tokens)

    @cached_property
    def _room(self) -> int:
        """How many tokens of a text fit beside the special ones."""
        return self.max_tokens - len(self.preprocessor("")["input_ids"])

    def _count_tokens(self, text: str) -> int:
        return len(self.preprocessor(text, add_special_tokens=False, verbose=False)["input_ids"])

    def _windows_of(self, raw: str) -> list[tuple[str, int]]:
        sentences = []
        for sentence in sentences_of(raw):
            with suppress(UnreadableError):  # nothing is left of it when it is cleaned
                sentences.append(self.prepare(sentence))
        return windows_of(sentences, self._count_tokens, self._room, self.by_sentence)

    def _encoded_in_windows(self, rows: list[int], texts: list[str]) -> Encoded:
        """A text that fits keeps its own embedding. A longer one gets its windows' mean, weighted by their tokens."""
        prepared = [self.prepare(text) for text in texts]
        windows_by_text = [self._windows_of(text) for text in texts]
        fitting = [text for text in prepared if self._fits(text)]
        distinct = sorted({*fitting, *(window for windows in windows_by_text for window, _ in windows)})
        batches = [distinct[start : start + self.batch_size] for start in range(0, len(distinct), self.batch_size)]
        embeddings = dict(zip(distinct, np.concatenate(list(self.encode_each(batches))), strict=True))
        vectors = []
        kept_windows = {}
        measures = np.zeros(len(rows), TEXT_MEASURES)
        for place, (text, windows) in enumerate(zip(prepared, windows_by_text, strict=True)):
            matrix = np.stack([embeddings[window] for window, _ in windows])
            lengths = [max(n_tokens, 1) for _, n_tokens in windows]
            vectors.append(embeddings[text] if text in fitting else np.average(matrix, 0, lengths))
            measures["tokens"][place] = sum(lengths)
            if self.by_sentence:
                kept_windows[place] = matrix
        self.truncated += int((measures["tokens"] > self._token_limit).sum())
        return Encoded(rows, np.array(vectors, np.float32), {}, measures, kept_windows)


def _length(item: str | Path | None) -> int:
    if isinstance(item, Path):
        return item.stat().st_size if item.is_file() else 0
    return len(item or "")
