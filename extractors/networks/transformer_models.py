"""Load any checkpoint through transformers, and embed images with one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from inspect import signature
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from transformers import AutoConfig, AutoImageProcessor, AutoModel

from extractors.catalogue import ImageTransformerSettings, TransformerSettings
from extractors.errors import ExtractionError
from extractors.images import ImageInput, read_image
from extractors.networks.base import ImageNetwork, loading
from extractors.networks.converted.conversion import Inputs
from extractors.networks.resizing import quickest_transform
from extractors.sentence_checkpoints.layers import SentenceLayers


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


class Checkpoint(ABC):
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


class ImageModel(Checkpoint, ImageNetwork):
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
            finish_one_token_only(network.body, "layers", slice(1))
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


def finish_one_token_only(body: nn.Module, layers: str, token: slice) -> None:
    """No attention follows the last MLP, so it can skip the tokens that are not read. Their states are then wrong."""
    with suppress(AttributeError):
        last_mlp = body.get_submodule(layers)[-1].mlp  # type: ignore[index]
        last_mlp.register_forward_pre_hook(lambda _, inputs: inputs[0][:, token])
