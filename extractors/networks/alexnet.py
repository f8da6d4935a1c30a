"""AlexNet's second fully connected layer (DeCAF7), from torchvision; timm has no AlexNet."""

from torch import nn
from torchvision import transforms
from torchvision.models import AlexNet_Weights, alexnet

from extractors.catalogue import AlexNetSettings
from extractors.networks.base import PictureNetwork, loading


class AlexNet(PictureNetwork):
    def __init__(self, settings: AlexNetSettings, device: str, precision: str) -> None:
        weights = AlexNet_Weights.IMAGENET1K_V1
        with loading("alexnet"):
            network = alexnet(weights=weights if settings.pretrained else None)
        network.classifier[-1] = nn.Identity()
        usual = weights.transforms()
        steps = [transforms.Resize(usual.resize_size), transforms.CenterCrop(usual.crop_size), transforms.PILToTensor()]
        self.transform = transforms.Compose(steps)
        self.mean, self.spread = ([255 * level for level in own] for own in (usual.mean, usual.std))
        super().__init__(network, settings, device, precision)
