"""What the extractions of one process share."""

from dataclasses import dataclass

from corregen.pipeline.datasets.pace import Pace
from corregen.pipeline.datasets.recipes import Recipe
from extractors.base import Extractor


@dataclass
class SharedWork:
    pace: Pace | None = None
    """Of the whole input. Without it, each extraction reports on its own rows."""
    loaded: tuple[Recipe, Extractor] | None = None
    """The last model, which the next shard will probably need too."""
