"""Any image checkpoint that timm can load; the vector is the one before the classifier."""

from pathlib import Path

import timm
from timm.data import create_transform, resolve_model_data_config
from torch import Tensor

from extractors.catalogue import TimmSettings
from extractors.images import Picture, read_image
from extractors.networks.base import NeuralExtractor, loading


class TimmModel(NeuralExtractor):
    def __init__(self, settings: TimmSettings, device: str, precision: str) -> None:
        with loading(settings.model):
            network = timm.create_model(_timm_name(settings), pretrained=settings.pretrained, num_classes=0)
        self.transform = create_transform(**resolve_model_data_config(network))
        super().__init__(network, settings, device, precision)

    def prepare(self, item: Picture) -> Tensor:
        return self.transform(read_image(item))


def _timm_name(settings: TimmSettings) -> str:
    if repository := settings.repository():
        return f"hf-hub:{repository}" + (f"@{settings.revision}" if settings.revision else "")
    return f"local-dir:{settings.model}" if Path(settings.model).is_dir() else settings.model
