"""Any image checkpoint that timm can load; the vector is the one before the classifier."""

from pathlib import Path
from typing import Any

import timm
from timm.data import create_transform, resolve_model_data_config

from extractors.catalogue import TimmSettings
from extractors.networks.base import PictureNetwork, loading


class TimmModel(PictureNetwork):
    def __init__(self, settings: TimmSettings, device: str, precision: str) -> None:
        with loading(settings.model):
            network = timm.create_model(**_identified(settings), pretrained=settings.pretrained, num_classes=0)
        usual = resolve_model_data_config(network)
        self.transform = create_transform(**usual, normalize=False)
        self.mean, self.spread = ([255 * level for level in usual[name]] for name in ("mean", "std"))
        super().__init__(network, settings, device, precision)
        self.check_batches(settings)


def _identified(settings: TimmSettings) -> dict[str, Any]:
    if not (repository := settings.repository()):
        return {"model_name": f"local-dir:{settings.model}" if Path(settings.model).is_dir() else settings.model}
    # Only a commit's files are taken from the cache without asking the hub.
    revision = settings.cached_revision() or settings.revision
    weights = f"{repository}@{revision}" if revision else repository
    if settings.adjustments():  # the repository's config would build its own architecture
        return {"model_name": settings.model, "pretrained_cfg_overlay": {"hf_hub_id": weights}}
    return {"model_name": f"hf-hub:{weights}"}
