"""efficientnet_b2 in plain PyTorch, on timm's backbone: the tests' reference and the benchmark's baseline."""

import timm
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, normalize


class FeaturePyramid(nn.Module):
    def __init__(self, channels: int):
        super().__init__()
        self.laterals = nn.ModuleList(nn.Conv2d(in_channels, channels // 4, 1) for in_channels in (24, 48, 120, 352))
        self.join = nn.Conv2d(channels, channels, 1, bias=False)
        self.norm = nn.BatchNorm2d(channels, eps=1e-3)

    def forward(self, feature_maps: list[Tensor]) -> Tensor:
        levels = [lateral(feature_map) for lateral, feature_map in zip(self.laterals, feature_maps, strict=True)]
        for i in (2, 1, 0):
            levels[i] = levels[i] + interpolate(levels[i + 1], levels[i].shape[2:])
        fused = self.join(torch.cat([interpolate(level, levels[0].shape[2:]) for level in levels], 1))
        return torch.relu(self.norm(fused))


class LinearAttention(nn.Module):
    """The linear attention of A²-FPN, over [clips, positions, channels]."""

    def __init__(self, channels: int):
        super().__init__()
        self.query = nn.Linear(channels, channels // 8)
        self.key = nn.Linear(channels, channels // 8)
        self.value = nn.Linear(channels, channels)
        self.gamma = nn.Parameter(torch.zeros(1))

    def forward(self, x: Tensor) -> Tensor:
        queries, keys = normalize(self.query(x), dim=2), normalize(self.key(x), dim=2)
        values: Tensor = self.value(x)
        normaliser = x.shape[1] + queries @ keys.sum(1)[:, :, None]
        return x + self.gamma * (values.sum(1, keepdim=True) + queries @ (keys.mT @ values)) / normaliser


class EfficientNetReference(nn.Module):
    def __init__(self, class_count: int = 10, width: int = 128, dropout: float = 0.5):
        super().__init__()
        self.backbone = timm.create_model("efficientnet_b2", in_chans=1, features_only=True, out_indices=(1, 2, 3, 4))
        self.pyramid = FeaturePyramid(2 * width)
        self.attention = LinearAttention(2 * width)
        self.dropout = nn.Dropout(dropout)
        self.frame_head = nn.Linear(2 * width, class_count)
        self.attention_head = nn.Linear(2 * width, class_count)

    @property
    def blocks(self) -> nn.Module:
        """The module that bench_pytorch.py converts to channels-last."""
        return self

    def forward_cnn(self, features: Tensor) -> Tensor:
        x = self.pyramid(self.backbone(features[:, None]))[:, :, : features.shape[1] // 4].permute(0, 2, 3, 1)
        return torch.mean(self.attention(x.flatten(1, 2)).view(x.shape), 2)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        x = self.dropout(self.forward_cnn(features))
        output_dtype = torch.promote_types(x.dtype, torch.float32)
        frame_probabilities = self.frame_head(x).to(output_dtype).sigmoid()
        attention_weights = self.attention_head(x).to(output_dtype).softmax(2).clamp_min(1e-7)
        return frame_probabilities, (frame_probabilities * attention_weights).sum(1) / attention_weights.sum(1)
