"""What the pretrained networks share: loading, the device and the floating-point type."""

import logging
import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import torch
from huggingface_hub.errors import GatedRepoError
from PIL import Image
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from extractors.base import Extractor, Prepared
from extractors.catalogue import HubSettings, NetworkSettings
from extractors.errors import ExtractionError
from extractors.gpu_probe import extraction_device
from extractors.images import ImageInput, read_image
from extractors.networks import CPU_BATCH_SIZE, OVERSAMPLING
from extractors.networks.converted.conversion import Inputs, converted
from extractors.networks.workers import can_fork, prepared_in_workers

# The share of a vector's length by which rounding may move it.
_ROUNDING_TOLERANCE = {"float32": 0.01, "bfloat16": 0.1, "int8": 0.1}
# A smaller network would not win back the seconds that its conversion takes.
_FEWEST_WEIGHTS_TO_CONVERT = 5_000_000
# Fewer would not win back the start of the worker processes.
_FEWEST_BATCHES_TO_FORK = 4
# Not cuDNN's, which takes a tenth of a second to plan for each new length of text.
_ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
_LOG = logging.getLogger("corregen")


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
        raise ExtractionError(
            f"cannot load the model '{model}' ({_brief(error)}); check its name, revision and the network, "
            "or set `model` to a local folder, or use another extractor"
        ) from error


def _brief(error: Exception) -> str:
    return re.split(r"\n|\. ", str(error).strip())[0] or type(error).__name__


def _is_gated(error: BaseException | None) -> bool:
    """transformers wraps the hub's error in one of its own."""
    return error is not None and (isinstance(error, GatedRepoError) or _is_gated(error.__cause__))


class NeuralExtractor(Extractor):
    """`network` is called with `inputs` as keywords. A subclass's `prepare` must work before it calls `__init__`."""

    cpu_batch_size = CPU_BATCH_SIZE
    precision: str
    is_traceable = True
    """False if the network's tensor shapes depend on its inputs' values. It then always runs in PyTorch."""

    def __init__(self, network: nn.Module, settings: NetworkSettings, device: str, precision: str) -> None:
        if device == "auto":
            device = extraction_device()
        if precision not in _ROUNDING_TOLERANCE:
            raise ExtractionError(f"precision must be float32, bfloat16 or int8, not {precision!r}")
        self.device = torch.device(device)
        self.precision = precision
        self.network = network.eval().to(self.device)
        self.revision = settings.cached_revision()
        self.batch_size = settings.batch_size or self._default_batch_size()
        self.runtime, self._run = self._fastest_runtime(settings)

    @abstractmethod
    def inputs(self, prepared: list[Any]) -> Inputs:
        """The network's inputs for a batch, on the device."""

    @abstractmethod
    def probes(self) -> list[Any]:
        """Three test items whose shapes differ as much as possible."""

    def _default_batch_size(self) -> int:
        if self.device.type == "cpu":
            return self.cpu_batch_size
        if self.device.type == "mps":  # its memory is the whole machine's
            return 32
        gigabytes = torch.cuda.get_device_properties(self.device).total_memory / 1e9
        if gigabytes > 20:
            return 128
        if gigabytes > 10:
            return 64
        return 32

    def _fastest_runtime(self, settings: NetworkSettings) -> tuple[str, Callable[[Inputs], Tensor]]:
        """The runtime's name, and a function that runs a batch. Sets `precision` to the one that is really used."""
        n_weights = sum(weights.numel() for weights in self.network.parameters())
        is_worth_converting = self.is_traceable and settings.pretrained and n_weights >= _FEWEST_WEIGHTS_TO_CONVERT
        name = getattr(settings, "model", settings.family)
        if self.device.type == "cpu" and (self.precision == "int8" or is_worth_converting):
            try:
                items = list(map(self.prepare, self.probes()))
                batches = [self.inputs(batch) for batch in (items[:2], items[:1], items)]
                run = converted(self.network, settings, batches, self.precision)
                if run.precision != self.precision:
                    _LOG.warning(f"'{name}' runs in {run.precision}, since this processor cannot do {self.precision}")
                self.precision = run.precision
                return "openvino", run
            except Exception as error:  # whatever cannot be converted faithfully, or stored, runs as it is
                fallback = self.precision.replace("int8", "float32")
                _LOG.warning(f"'{name}' runs in PyTorch, in {fallback}, since OpenVINO cannot run it ({_brief(error)})")
        if self.precision == "int8":
            self.precision = "float32"
        if self.precision == "bfloat16":
            for layer in self.network.modules():
                if type(layer) is nn.Linear:
                    layer.bfloat16()  # autocast would round the weights again for every batch
        return "torch", self._in_torch

    def _in_torch(self, inputs: Inputs) -> Tensor:
        autocast = torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bfloat16")
        with autocast, sdpa_kernel(_ATTENTION_KERNELS):
            return self.network(**inputs)

    def check_batches(self, settings: HubSettings, advice: str = "use another model") -> None:
        """Refuse a model whose vector for the first item depends on the rest of its batch, or on chance."""
        if not settings.model_defaults:
            return
        prepared = list(map(self.prepare, self.probes()[:2]))
        with torch.random.fork_rng(devices=[]):
            alone = self.encode(prepared[:1])[0]
            in_batch = self.encode(prepared)[0]
        if np.linalg.norm(alone - in_batch) > _ROUNDING_TOLERANCE[self.precision] * np.linalg.norm(alone):
            raise ExtractionError(
                f"'{settings.model}' gives an item another vector alone than in a batch, so none can be trusted; "
                f"{advice}"
            )

    def _prepare_batches(
        self, prepare_row: Callable[[int], Any], batches: Sequence[Sequence[int]], threads: int, may_fork: bool
    ) -> Iterator[Prepared]:
        is_worth_forking = self.device.type != "cpu" and threads > 1 and len(batches) >= _FEWEST_BATCHES_TO_FORK
        # An untraceable network's items are several tensors of any shape.
        if may_fork and is_worth_forking and self.is_traceable:
            item_bytes = getattr(self.prepare(self.probes()[0]), "nbytes", 0)
            n_workers = min(threads, len(batches))
            if can_fork(n_workers, self.batch_size * item_bytes):
                return prepared_in_workers(prepare_row, batches, n_workers)
        return super()._prepare_batches(prepare_row, batches, threads, may_fork)

    def encode(self, prepared: list[Any]) -> np.ndarray:
        return next(self.encode_each([prepared]))

    @torch.inference_mode()
    def encode_each(self, batches: Iterable[list[Any]]) -> Iterator[np.ndarray]:
        """While a GPU works on one batch, the host stores the one before and gathers the next."""
        running: list[Tensor] = []
        try:
            for inputs in map(self.inputs, batches):
                # Fetched before the next is launched, or the fetch would wait for that too.
                done = [vectors.cpu().numpy() for vectors in running]
                running = [self._run(inputs).flatten(1).float()]
                yield from done
            yield from (vectors.cpu().numpy() for vectors in running)
        except torch.OutOfMemoryError as error:
            raise ExtractionError(
                f"out of GPU memory; set the extractor's batch_size below {self.batch_size}"
            ) from error

    def facts(self) -> dict[str, Any]:
        return {
            "model_revision": self.revision,
            "precision": self.precision,
            "device": self.device.type,
            "runtime": self.runtime,
        }


class ImageNetwork(NeuralExtractor):
    """Images travel to the device as bytes, a quarter of their size as floats, and are normalised there."""

    transform: Callable[[Image.Image], Tensor]
    """Resizes an image to a [3, height, width] tensor of the network's input size."""
    mean: Sequence[float]
    std: Sequence[float]
    """The mean and the standard deviation are per channel, on the scale of `transform`'s output."""
    input_name = "x"

    def __init__(self, network: nn.Module, settings: NetworkSettings, device: str, precision: str) -> None:
        self.least_side = OVERSAMPLING * self._input_side()
        super().__init__(network, settings, device, precision)

    def prepare(self, item: ImageInput) -> Any:
        return self.transform(read_image(item, self.least_side))

    def inputs(self, prepared: list[Any]) -> Inputs:
        # A worker has stacked its batch. Copying it again in many threads would wait on the busy cores.
        batch = prepared if isinstance(prepared, Tensor) else torch.stack(prepared)
        pixels = batch.to(self.device)
        pixels = pixels.to(torch.float32, memory_format=torch.contiguous_format)
        mean, std = self._mean_and_std
        return {self.input_name: pixels.sub_(mean).div_(std)}

    def probes(self) -> list[Image.Image]:
        radial = Image.radial_gradient("L")
        linear = Image.linear_gradient("L")
        wide_colour = Image.merge("RGB", [radial, linear, linear.rotate(90)]).resize((400, 200))
        return [radial, linear, wide_colour]

    def _input_side(self) -> int:
        return int(max(self.prepare(self.probes()[0]).shape[1:]))

    @cached_property
    def _mean_and_std(self) -> Tensor:
        return torch.tensor([self.mean, self.std], dtype=torch.float32)[..., None, None].to(self.device)
