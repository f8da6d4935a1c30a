"""What the checks add to a cache key. Their modules are read and not imported, since a user's may load torch."""

from collections.abc import Callable, Mapping
from typing import Any

from corregen.io.digests import digest
from corregen.pipeline.planning.keys.code_digest import code_digest


def checks_key(
    entries: Mapping[str, Mapping[str, Any]], before_fit: bool, code: Callable[..., str] = code_digest
) -> str:
    """A digest of the thresholds and the code of the checks that run before the fit, or of those that run after it."""
    chosen = {name: entry for name, entry in entries.items() if entry.get("before_fit", False) == before_fit}
    modules = [entry["check"].partition(":")[0] for entry in chosen.values() if entry.get("enabled", True)]
    return digest([chosen, code("corregen.checks.screen", *modules)])
