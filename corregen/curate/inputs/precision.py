"""When `precision: auto` means int8 for a curator. The workflow's `auto` never does."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from corregen.migrations.embeddings import adopt_old_files
from corregen.pipeline.datasets.recipes import STORES
from corregen.pipeline.execution.nvidia_smi import visible_gpus
from corregen.pipeline.settings.config import Configuration
from corregen.pipeline.settings.host import Host
from extractors.catalogue import family_of
from extractors.views import extractor_of

# Their embeddings and their verdicts were measured in int8.
_MEASURED = ("siglip", "siglip-text", "siglip2", "siglip2-fast", "siglip2-text")
_MARK = ".int8"


def chosen_precision(asked: str, config: Configuration, host: Host, views: Sequence[str]) -> str:
    """For all the networks among `views`. A cache keeps to its first choice, so that nothing is extracted twice."""
    entries = {view: config.extractor(view) for view in views if extractor_of(view) in config.values.extractors}
    networks = {view: entry for view, entry in entries.items() if family_of(entry["family"]).neural}
    if asked != "auto" or not networks:
        return asked
    shipped = Configuration(as_shipped=True)
    is_measured = all(
        extractor_of(view) in _MEASURED and entry == shipped.extractor(view) for view, entry in networks.items()
    )
    if not is_measured or (host.device != "cpu" and visible_gpus()):
        return asked
    cache = host.vectors_dir
    if not (cache / _MARK).exists() and _is_fastest():
        adopt_old_files(cache)
        if not any((cache / STORES).glob("transformers-*")):
            cache.mkdir(parents=True, exist_ok=True)
            (cache / _MARK).touch()
    return "int8" if (cache / _MARK).exists() else "auto"


def _is_fastest() -> bool:
    """VNNI multiplies bytes. AMX is left to bfloat16, against which int8 has not been timed."""
    with suppress(OSError):
        flags = set(Path("/proc/cpuinfo").read_text().split())
        return bool(flags & {"avx512_vnni", "avx_vnni"}) and "amx_bf16" not in flags
    return False
