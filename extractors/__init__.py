"""Images and texts to vectors. `create` is the public interface."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from extractors.base import Extractor

__all__ = ["create"]


def create(name: str, *, device: str = "auto", precision: str = "float32", **settings: Any) -> "Extractor":
    """The catalogue's extractor `name`, with any of its `settings` replaced.

    Call it with a list of image paths, or of texts, to get an [N, d] array.
    """
    from extractors import catalogue

    return catalogue.build({**catalogue.entry(name), **settings}, device, precision)
