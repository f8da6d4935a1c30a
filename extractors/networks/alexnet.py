"""AlexNet's second fully connected layer (DeCAF7), from torchvision; timm has no AlexNet."""

from torch import nn
from torchvision.models import AlexNet_Weights, alexnet

from extractors.catalogue import AlexNetSettings
from extractors.networks.base import PictureNetwork, loading


class AlexNet(PictureNetwork):
    def __init__(self, settings: AlexNetSettings, device: str, precision: str) -> None:
        weights = AlexNet_Weights.IMAGENET1K_V1
        with loading("alexnet"):
            network = alexnet(weights=weights if settings.pretrained else None)
        network.classifier[-1] = nn.Identity()
        self.transform = weights.transforms()
        super().__init__(network, settings, device, precision)
