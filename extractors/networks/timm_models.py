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
        self.transform = create_transform(**resolve_model_data_config(network))
        super().__init__(network, settings, device, precision)
        self.check_batches(settings)


def _identified(settings: TimmSettings) -> dict[str, Any]:
    if not (repository := settings.repository()):
        return {"model_name": f"local-dir:{settings.model}" if Path(settings.model).is_dir() else settings.model}
    weights = f"{repository}@{settings.revision}" if settings.revision else repository
    if settings.adjustments():  # the repository's config would build its own architecture
        return {"model_name": settings.model, "pretrained_cfg_overlay": {"hf_hub_id": weights}}
    return {"model_name": f"hf-hub:{weights}"}
