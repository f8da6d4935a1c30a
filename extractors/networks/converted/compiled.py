"""Where a converted network is stored, and how it runs."""

import hashlib
import json
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from extractors.catalogue import WINDOW_SETTINGS, NetworkSettings
from extractors.networks.converted.telemetry import core

MODEL_FILE = "model.xml"
_OPTIONS: dict[str, dict[str, Any]] = {
    "float32": {"INFERENCE_PRECISION_HINT": "f32"},
    "bfloat16": {"INFERENCE_PRECISION_HINT": "bf16"},
    "int8": {},  # what is not quantised runs in bfloat16, where the processor has that
}
PRECISIONS = tuple(_OPTIONS)
_LIBRARIES = ("openvino", "torch", "transformers", "timm", "torchvision")


class Compiled:
    def __init__(self, model: Any, precision: str, threads: int) -> None:
        """`model` is OpenVINO's, or its file. With 0 `threads`, all the cores are used."""
        options = {
            **_OPTIONS[precision],
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,  # jobs that run side by side would all take the first cores
        }
        self._model = core().compile_model(model, "CPU", options)
        runs_in_float32 = self._model.get_property("INFERENCE_PRECISION_HINT").get_type_name() == "f32"
        self.precision = "float32" if precision == "bfloat16" and runs_in_float32 else precision
        """The precision that is really used, since not every processor can do bfloat16."""

    def __call__(self, inputs: Sequence[np.ndarray]) -> np.ndarray:
        return self._model(inputs)[0]


def folder_of(settings: NetworkSettings, precision: str) -> Path:
    """It exists once the network has been converted. bfloat16 shares that of float32."""
    suffix = "-rotated-int8" if precision == "int8" else ""
    return platformdirs.user_cache_path("corregen") / "converted" / (_cache_key(settings) + suffix)


def _cache_key(settings: NetworkSettings) -> str:
    folder = Path(getattr(settings, "model", settings.family))
    files = {str(path.resolve()): path.stat() for path in sorted(folder.rglob("*")) if path.is_file()}
    recipe = {name: value for name, value in settings.recipe().items() if name not in WINDOW_SETTINGS}
    parts = {
        "recipe": [recipe, settings.version, settings.cached_revision()],
        "files": {name: (status.st_size, status.st_ctime_ns) for name, status in files.items()},
        "libraries": list(map(metadata.version, _LIBRARIES)),
    }
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
