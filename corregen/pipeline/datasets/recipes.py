"""How a view's embeddings are made. All those of one recipe share a store, whichever data set they came from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from corregen.io.digests import digest
from corregen.io.vector_store import VectorStore
from extractors.catalogue import FAMILIES, family_of, settings_of
from extractors.sources.file_kinds import SAVED_INPUTS

# Folders of the cache that are no job's. No data set's name can start with an underscore.
STORES = "_vectors"
SCRATCH = "_scratch-"
COPIED_INPUTS = SAVED_INPUTS
# It is in the key of each feature file of images. After a change, only what `Contents.look_otherwise` finds is redone.
IMAGE_DECODING = "with measures of quality"


@dataclass(frozen=True)
class Recipe:
    extractor: dict[str, Any]
    """Its catalogue entry."""
    precision: str | None = None
    """Only a network has one."""
    masked_phrases: Sequence[str] = ()
    model_files: str | None = None
    """The digest of a model that is a local folder, or of the code of the user's own extractor."""
    state: dict[str, Any] = field(default_factory=dict)
    """What a fitted extractor learnt before, if it is not to be fitted again."""
    view: str = ""
    """Its name, for the progress."""
    column: str | None = None
    """The column that the view names. The embeddings go by the content, so it does not choose the store."""

    def store(self, cache: Path, revision: str | None, keys: Iterable[str], version: int | None = None) -> VectorStore:
        """`keys` are of all the view's contents, on which a fitted extractor's embeddings depend."""
        settings = settings_of(self.extractor)
        parts = settings.recipe() | {"revision": revision, "precision": self.precision}
        parts |= {"version": version or settings.version, "masked_phrases": list(self.masked_phrases)}
        if self.model_files:
            parts["model"] = self.model_files
        if settings.fitted:
            parts["fitted_on"] = self.state or sorted(keys)
        return VectorStore(cache / STORES / f"{settings.family}-{digest(parts)}")


def stored_kind(view: Mapping[str, Any]) -> str | None:
    """What the extractor of a saved model's view reads, without running a user's module. None if it is not known."""
    family = FAMILIES.get(view["extractor"]["family"])
    return family.reads if family else view.get("reads")


def text_network(extractors: Iterable[dict[str, Any]]) -> dict[str, Any] | None:
    """The entry of the first extractor of texts, if that is a network."""
    for entry in extractors:
        family = family_of(entry["family"])
        if family.reads == "text":
            return {key: value for key, value in entry.items() if key != "batch_size"} if family.neural else None
    return None
