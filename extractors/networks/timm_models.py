"""Any image checkpoint that timm can load; the vector is the one before the classifier."""

from pathlib import Path

import timm
from timm.data import create_transform, resolve_model_data_config
from torch import Tensor

from extractors.images import read_image
from extractors.networks.base import NeuralExtractor, cached_revision, loading


class TimmModel(NeuralExtractor):
    def __init__(
        self,
        model: str,
        device: str,
        precision: str,
        revision: str | None = None,
        pretrained: bool = True,
        batch_size: int | None = None,
    ) -> None:
        with loading(model):
            name, repository = _locate(model, revision) if pretrained else (model, None)
            network = timm.create_model(name, pretrained=pretrained, num_classes=0)
        self.transform = create_transform(**resolve_model_data_config(network))
        commit = cached_revision(repository, revision, "config.json") if repository else None
        super().__init__(network, commit, batch_size, device, precision)

    def prepare(self, item: str | Path) -> Tensor:
        return self.transform(read_image(item))


def _locate(model: str, revision: str | None) -> tuple[str, str | None]:
    """timm's name for a folder, a hub repository or a bare model name, and the repository if there is one."""
    if Path(model).is_dir():
        return f"local-dir:{model}", None
    if "/" in model:
        repository = model.removeprefix("hf-hub:").removeprefix("hf_hub:")
    elif (known := timm.models.get_pretrained_cfg(model)) and known.hf_hub_id:
        repository = known.hf_hub_id
    else:
        return model, None
    return f"hf-hub:{repository}" + (f"@{revision}" if revision else ""), repository
