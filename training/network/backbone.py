"""The frozen part of the shipped network: a pretrained timm model, and the channel means of its layers."""

from collections.abc import Iterable

import numpy as np
import timm
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from training.image_ops import ByteImage

BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"
EARLY_STAGE_COUNT = 3  # their output is also averaged over the upper and the lower half of the image


class Backbone(nn.Module):
    """From BGR bytes, laid out (batch, row, column, channel), to a vector of features.

    The features are the means of every block's widest activations. Wet ground, ripples and murk are textures, which the
    middle layers describe better than the last one does.
    """

    def __init__(self) -> None:
        super().__init__()
        model = timm.create_model(BACKBONE, pretrained=True).requires_grad_(False)
        # The model expects RGB. Reversing its input channels once is cheaper than reversing every image.
        model.conv_stem.weight.copy_(model.conv_stem.weight.flip(1))
        self.early_stages = nn.Sequential(model.conv_stem, model.bn1, *model.blocks[:EARLY_STAGE_COUNT])
        self.late_stages = model.blocks[EARLY_STAGE_COUNT:]
        for name in ("mean", "std"):
            self.register_buffer(f"pixel_{name}", 255 * torch.tensor(model.pretrained_cfg[name][::-1]).view(3, 1, 1))
        self._features: list[Tensor] = []
        for stage in model.blocks:
            for block in stage:
                getattr(block, "pw_exp", block).register_forward_hook(self._append_channel_means)
        self.eval()

    def forward(self, pixels: Tensor) -> Tensor:
        self._features.clear()
        x = self.early_stages((pixels.permute(0, 3, 1, 2).float() - self.pixel_mean) / self.pixel_std)
        self._features.append(F.avg_pool2d(x, (int(x.shape[2]) // 2, int(x.shape[3]))).flatten(1))
        self.late_stages(x)
        return torch.cat(self._features, 1)

    def _append_channel_means(self, _layer: nn.Module, _inputs: tuple[Tensor], output: Tensor) -> None:
        self._features.append(F.adaptive_avg_pool2d(output, 1).flatten(1))


def compute_features(batches: Iterable[ByteImage], device: torch.device) -> NDArray[np.float16]:
    """Return a row for each BGR image of `batches`."""
    backbone = Backbone().to(device, memory_format=torch.channels_last)
    return np.concatenate([backbone(torch.tensor(batch, device=device)).half().cpu().numpy() for batch in batches])
