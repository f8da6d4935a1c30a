"""What the pretrained networks share: loading, the device and the floating-point type."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from huggingface_hub.errors import GatedRepoError
from PIL import Image
from torch import Tensor, nn

from extractors.base import Extractor
from extractors.catalogue import HubSettings, NetworkSettings
from extractors.errors import ExtractionError
from extractors.networks.shortcuts import pack_linear_layers

# The share of a vector's length by which rounding may move it.
_ROUNDING = {"float32": 0.01, "bfloat16": 0.1}


@contextmanager
def loading(model: str) -> Iterator[None]:
    """Seed any weights that are drawn at random, and explain a failure to load."""
    try:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            yield
    except Exception as error:  # the hubs' clients share no base class
        if _is_gated(error):
            raise ExtractionError(
                f"the model '{model}' is gated; accept its terms on its page at huggingface.co, "
                "and log in with `hf auth login` or by setting HF_TOKEN"
            ) from error
        reason = re.split(r"\n|\. ", str(error).strip())[0] or type(error).__name__
        raise ExtractionError(
            f"cannot load the model '{model}' ({reason}); check its name, revision and the network, "
            "or set `model` to a local folder, or use another extractor"
        ) from error


def _is_gated(error: BaseException | None) -> bool:
    """transformers wraps the hub's error in one of its own."""
    return error is not None and (isinstance(error, GatedRepoError) or _is_gated(error.__cause__))


def probe_pictures() -> list[Image.Image]:
    return [Image.radial_gradient("L"), Image.linear_gradient("L")]


class NeuralExtractor(Extractor):
    # Small batches stay in a CPU's cache and need less padding.
    cpu_batch_size = 8

    def __init__(self, network: nn.Module, settings: NetworkSettings, device: str, precision: str) -> None:
        if device == "auto":
            device = "cuda" if torch.cuda.is_available() else "cpu"
        if precision not in ("float32", "bfloat16"):
            raise ExtractionError(f"precision must be float32 or bfloat16, not {precision!r}")
        self.device, self.precision = torch.device(device), precision
        self.network = network.eval().to(self.device)
        if self.device.type == "cpu" and precision == "bfloat16":
            pack_linear_layers(self.network)
        self.revision = settings.cached_revision()
        self.batch_size = settings.batch_size or (self.cpu_batch_size if self.device.type == "cpu" else 32)

    def check_batches(self, settings: HubSettings, items: list[Any], cure: str = "use another model") -> None:
        """Refuse a model whose vector for the first item depends on the rest of its batch, or on chance."""
        if not settings.model_defaults:
            return
        prepared = list(map(self.prepare, items))
        with torch.random.fork_rng(devices=[]):
            alone, among = self.encode(prepared[:1])[0], self.encode(prepared)[0]
        if np.linalg.norm(alone - among) > _ROUNDING[self.precision] * np.linalg.norm(alone):
            raise ExtractionError(
                f"'{settings.model}' gives an item another vector alone than in a batch, so none can be trusted; {cure}"
            )

    def forward(self, prepared: list[Any]) -> Tensor:
        return self.network(torch.stack(prepared).to(self.device))

    def encode(self, prepared: list[Any]) -> np.ndarray:
        autocast = torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bfloat16")
        try:
            with torch.inference_mode(), autocast:
                return self.forward(prepared).flatten(1).float().cpu().numpy()
        except torch.OutOfMemoryError as error:
            raise ExtractionError(
                f"out of GPU memory; set the extractor's batch_size below {self.batch_size}"
            ) from error

    def facts(self) -> dict[str, Any]:
        return {"model_revision": self.revision, "precision": self.precision, "device": self.device.type}
