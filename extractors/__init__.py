"""Images and texts to vectors. `create` gives an extractor, and a subclass of `Extractor` is a new one."""

from typing import TYPE_CHECKING, Any

from extractors.errors import UnreadableError

if TYPE_CHECKING:
    from extractors.base import Extractor

__all__ = ["Extractor", "UnreadableError", "create"]


def __getattr__(name: str) -> Any:
    """`Extractor` is imported when it is asked for, since NumPy would slow down every command's start."""
    if name != "Extractor":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from extractors.base import Extractor

    return Extractor


def create(name: str, *, device: str = "auto", precision: str = "float32", **settings: Any) -> "Extractor":
    """The catalogue's extractor `name`, with any of its `settings` replaced.

    `name` may also be "module:Class", for a class of your own. Call it with a list of image paths, or of texts,
    to get an [N, d] array.
    """
    from extractors import catalogue

    entry = {"family": name} if catalogue.is_custom(name) else catalogue.entry(name)
    return catalogue.build({**entry, **settings}, device, precision)
