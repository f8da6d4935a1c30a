"""AlexNet's second fully connected layer (DeCAF7), from torchvision; timm has no AlexNet."""

from pathlib import Path

from torch import Tensor, nn
from torchvision.models import AlexNet_Weights, alexnet

from extractors.images import read_image
from extractors.networks.base import NeuralExtractor, loading


class AlexNet(NeuralExtractor):
    def __init__(self, device: str, precision: str, pretrained: bool = True, batch_size: int = 64) -> None:
        weights = AlexNet_Weights.IMAGENET1K_V1
        with loading("alexnet"):
            network = alexnet(weights=weights if pretrained else None)
        network.classifier[-1] = nn.Identity()
        self.transform = weights.transforms()
        super().__init__(network, Path(weights.url).stem if pretrained else None, batch_size, device, precision)

    def prepare(self, item: str | Path) -> Tensor:
        return self.transform(read_image(item))
