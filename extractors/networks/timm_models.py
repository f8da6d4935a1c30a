"""Any image checkpoint that timm can load; the vector is the one before the classifier."""

from pathlib import Path
from typing import Any

import timm
from timm.data import create_transform, resolve_model_data_config

from extractors.catalogue import TimmSettings
from extractors.networks.base import ImageNetwork, loading


class TimmModel(ImageNetwork):
    def __init__(self, settings: TimmSettings, device: str, precision: str) -> None:
        with loading(settings.model):
            network = timm.create_model(**_model_arguments(settings), pretrained=settings.pretrained, num_classes=0)
        data_config = resolve_model_data_config(network)
        self.transform = create_transform(**data_config, normalize=False)
        self.mean = [255 * level for level in data_config["mean"]]
        self.std = [255 * level for level in data_config["std"]]
        super().__init__(network, settings, device, precision)
        self.check_batches(settings)


def _model_arguments(settings: TimmSettings) -> dict[str, Any]:
    """The arguments of `timm.create_model` that name the architecture and its weights."""
    repository = settings.repository()
    if not repository:
        return {"model_name": f"local-dir:{settings.model}" if Path(settings.model).is_dir() else settings.model}
    # Only a commit's files are taken from the cache without asking the hub.
    revision = settings.cached_revision() or settings.revision
    weights = f"{repository}@{revision}" if revision else repository
    if settings.adjustments():  # the repository's config would build its own architecture
        return {"model_name": settings.model, "pretrained_cfg_overlay": {"hf_hub_id": weights}}
    return {"model_name": f"hf-hub:{weights}"}
