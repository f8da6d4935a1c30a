"""What the extractions of one process share."""

from dataclasses import dataclass

from corregen.pipeline.datasets.pace import Pace
from corregen.pipeline.datasets.recipes import Recipe
from extractors.base import Extractor


@dataclass
class SharedWork:
    pace: Pace | None = None
    """Of the whole input. Without it, each extraction reports on its own rows."""
    extractor: Extractor | None = None
    """The last one that was loaded, which the next shard will probably need too."""
    recipe: Recipe | None = None
    """The one that it was loaded for."""
