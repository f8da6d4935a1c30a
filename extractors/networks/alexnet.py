"""AlexNet's second fully connected layer (DeCAF7), from torchvision; timm has no AlexNet."""

from torch import nn
from torchvision import transforms
from torchvision.models import AlexNet_Weights, alexnet

from extractors.catalogue import AlexNetSettings
from extractors.networks.base import ImageNetwork, loading


class AlexNet(ImageNetwork):
    def __init__(self, settings: AlexNetSettings, device: str, precision: str) -> None:
        weights = AlexNet_Weights.IMAGENET1K_V1
        with loading("alexnet"):
            network = alexnet(weights=weights if settings.pretrained else None)
        network.classifier[-1] = nn.Identity()
        preset = weights.transforms()
        self.transform = transforms.Compose(
            [transforms.Resize(preset.resize_size), transforms.CenterCrop(preset.crop_size), transforms.PILToTensor()]
        )
        self.mean = [255 * level for level in preset.mean]
        self.std = [255 * level for level in preset.std]
        super().__init__(network, settings, device, precision)
