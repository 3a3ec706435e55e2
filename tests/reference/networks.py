"""The networks in plain PyTorch: the reference for the C++ implementation.

Input is a normalised log-mel batch [clips, frames, bands]. Output is frame
probabilities [clips, frames // time_pooling, classes] and clip probabilities [clips, classes].
"""

# PyTorch declares that calling a module returns Any.
# mypy: disable-error-code="no-any-return"

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d


def make_batch_norm(channels: int) -> nn.BatchNorm2d:
    return nn.BatchNorm2d(channels, eps=1e-3, momentum=0.1)


def make_conv(in_channels: int, out_channels: int, kernel_size: int, groups: int = 1) -> nn.Conv2d:
    """Returns a convolution without a bias, for use before a batch norm."""
    return nn.Conv2d(in_channels, out_channels, kernel_size, padding=kernel_size // 2, groups=groups, bias=False)


def make_shortcut(in_channels: int, out_channels: int) -> nn.Module:
    return nn.Identity() if in_channels == out_channels else nn.Conv2d(in_channels, out_channels, 1)


class GatedBlock(nn.Module):
    """The DCASE baselines' "GLU" keeps the channel count: linear(x) * sigmoid(x)."""

    def __init__(
        self, in_channels: int, out_channels: int, kernel_size: int, pool_size: tuple[int, int], dropout: float
    ):
        super().__init__()
        self.conv = make_conv(in_channels, out_channels, kernel_size)
        self.norm = make_batch_norm(out_channels)
        self.linear = nn.Conv2d(out_channels, out_channels, 1)
        self.dropout = nn.Dropout(dropout)
        self.pool = nn.AvgPool2d(pool_size)

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm(self.conv(x))
        return self.pool(self.dropout(self.linear(x) * x.sigmoid()))


class FrequencyDynamicConv(nn.Module):
    """Nam et al. (2022): a mixture of four basis kernels, with attention weights per clip and frequency bin."""

    KERNEL_COUNT = 4
    TEMPERATURE = 31

    def __init__(self, in_channels: int, out_channels: int):
        super().__init__()
        hidden_size = max(in_channels // 4, 4)
        self.weight = nn.Parameter(torch.empty(self.KERNEL_COUNT * out_channels, in_channels, 3, 3))
        self.squeeze = make_conv(in_channels, hidden_size, 3)
        self.norm = make_batch_norm(hidden_size)
        self.choose = nn.Conv2d(hidden_size, self.KERNEL_COUNT, 1)

    def forward(self, x: Tensor) -> Tensor:
        logits = self.choose(self.norm(self.squeeze(x.mean(2, keepdim=True))).relu())
        attention = (logits[:, :, 0] / self.TEMPERATURE).softmax(1)
        responses = torch.stack([conv2d(x, kernel, padding=1) for kernel in self.weight.chunk(self.KERNEL_COUNT)])
        return torch.einsum("knctf,nkf->nctf", responses, attention)


class LightBlock(nn.Module):
    def __init__(self, in_channels: int, out_channels: int, time_pooling: int, dropout: float, is_dynamic: bool):
        super().__init__()
        self.conv = (
            FrequencyDynamicConv(in_channels, out_channels) if is_dynamic else make_conv(in_channels, out_channels, 3)
        )
        self.norm = make_batch_norm(out_channels)
        self.dropout = nn.Dropout(dropout)
        self.pool = nn.AvgPool2d((time_pooling, 2))

    def forward(self, x: Tensor) -> Tensor:
        return self.pool(self.dropout(self.norm(self.conv(x)).relu()))


class Cbam(nn.Module):
    def __init__(self, channels: int, reduction_ratio: int = 16):
        super().__init__()
        hidden_size = max(channels // reduction_ratio, 4)
        self.squeeze = nn.Linear(channels, hidden_size)
        self.excite = nn.Linear(hidden_size, channels)
        self.spatial = nn.Conv2d(2, 1, 7, padding=3)

    def mlp(self, pooled: Tensor) -> Tensor:
        return self.excite(self.squeeze(pooled).relu())

    def forward(self, x: Tensor) -> Tensor:
        channel_logits = self.mlp(x.mean((2, 3))) + self.mlp(x.amax((2, 3)))
        x = x * channel_logits.sigmoid()[:, :, None, None]
        pooled = torch.stack([x.mean(1), x.amax(1)], 1)
        return x * self.spatial(pooled).sigmoid()


class SelectiveKernel(nn.Module):
    """Blends a 3x3 and a 5x5 branch, with one weight per channel or per frequency bin."""

    def __init__(self, channels: int, groups: int, bin_count: int | None = None, reduction_ratio: int = 16):
        super().__init__()
        self.per_frequency = bin_count is not None
        weight_count = bin_count or channels
        hidden_size = max(weight_count // reduction_ratio, 32)
        self.convs = nn.ModuleList(make_conv(channels, channels, k, groups) for k in (3, 5))
        self.norms = nn.ModuleList(make_batch_norm(channels) for _ in self.convs)
        self.squeeze = nn.Linear(weight_count, hidden_size)
        self.select = nn.Linear(hidden_size, 2 * weight_count)

    def forward(self, x: Tensor) -> Tensor:
        branch_3x3, branch_5x5 = (norm(branch(x)).relu() for branch, norm in zip(self.convs, self.norms, strict=True))
        pooled = (branch_3x3 + branch_5x5).mean((1, 2) if self.per_frequency else (2, 3))
        weights = self.select(self.squeeze(pooled).relu()).unflatten(1, (2, -1)).softmax(1)
        weights = weights[:, :, None, None, :] if self.per_frequency else weights[:, :, :, None, None]
        return branch_3x3 * weights[:, 0] + branch_5x5 * weights[:, 1]


class ResidualBlock(nn.Module):
    """conv-BN-ReLU, then `body`, plus the shortcut, ReLU, CBAM, dropout, and frequency pooling by 2."""

    def __init__(self, in_channels: int, out_channels: int, body: nn.Module, has_cbam: bool, dropout: float):
        super().__init__()
        self.conv = make_conv(in_channels, out_channels, 3)
        self.norm = make_batch_norm(out_channels)
        self.body = body
        self.shortcut = make_shortcut(in_channels, out_channels)
        self.cbam = Cbam(out_channels) if has_cbam else nn.Identity()
        self.dropout = nn.Dropout(dropout)
        self.pool = nn.AvgPool2d((1, 2))

    def forward(self, x: Tensor) -> Tensor:
        x = (self.body(self.norm(self.conv(x)).relu()) + self.shortcut(x)).relu()
        return self.pool(self.dropout(self.cbam(x)))


class Crnn(nn.Module):
    def __init__(self, blocks: list[nn.Module], width: int, class_count: int, gru_relu: bool, dropout: float):
        super().__init__()
        self.blocks = nn.Sequential(*blocks)
        self.grus = nn.ModuleList(
            nn.GRU(in_channels, width, batch_first=True, bidirectional=True) for in_channels in (width, 2 * width)
        )
        self.gru_activation = nn.ReLU() if gru_relu else nn.Identity()
        self.dropout = nn.Dropout(dropout)
        self.frame_head = nn.Linear(2 * width, class_count)
        self.attention_head = nn.Linear(2 * width, class_count)
        for name, parameter in self.named_parameters():
            if parameter.dim() > 1:
                nn.init.xavier_uniform_(parameter)
            elif "bias" in name:
                nn.init.zeros_(parameter)

    def forward_cnn(self, features: Tensor) -> Tensor:
        return self.blocks(features[:, None]).squeeze(3).transpose(1, 2)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        x = self.forward_cnn(features)
        for gru in self.grus:
            x = self.gru_activation(gru(x)[0])
        x = self.dropout(x)
        output_dtype = torch.promote_types(x.dtype, torch.float32)
        frame_probabilities = self.frame_head(x).to(output_dtype).sigmoid()
        # As in the DCASE baselines: softmax over classes, then normalised over time.
        attention = self.attention_head(x).to(output_dtype).softmax(2).clamp_min(1e-7)
        return frame_probabilities, (frame_probabilities * attention).sum(1) / attention.sum(1)


def get_band_count(name: str) -> int:
    return 64 if name in ("crnn_2019", "light_crnn", "light_fdy") else 128


def get_time_pooling(name: str) -> int:
    """Returns the number of input frames per output frame."""
    return {"crnn_2019": 8, "light_crnn": 2, "light_fdy": 2}.get(name, 4)


def build_network(
    name: str, class_count: int = 10, width: int = 128, dropout: float = 0.5, gru_relu: bool = True
) -> Crnn:
    """`name` is any model.network except efficientnet_b2. The papers' width is 128, or 64 for crnn_2019."""
    if name == "crnn_2019":
        gated_blocks: list[nn.Module] = [
            GatedBlock(in_channels, width, 3, (2, 4), dropout) for in_channels in (1, width, width)
        ]
        return Crnn(gated_blocks, width, class_count, False, dropout)
    if name in ("light_crnn", "light_fdy"):
        channels = [1, width // 4, width // 2, width // 2, width, width, width]
        light_blocks: list[nn.Module] = [
            LightBlock(
                in_channels, out_channels, 2 if index == 1 else 1, dropout, is_dynamic=name == "light_fdy" and index > 0
            )
            for index, (in_channels, out_channels) in enumerate(pairwise(channels))
        ]
        return Crnn(light_blocks, width, class_count, False, dropout)
    channels = [width // 8, width // 4, width // 2, width, width, width, width]
    stem_kernel = 7 if name.startswith("rcrnn") else 3
    blocks: list[nn.Module] = [
        GatedBlock(1, channels[0], stem_kernel, (2, 2), dropout),
        GatedBlock(channels[0], channels[1], stem_kernel, (2, 2), dropout),
    ]
    for index, (in_channels, out_channels) in enumerate(pairwise(channels[1:])):
        if name == "crnn":
            blocks.append(GatedBlock(in_channels, out_channels, 3, (1, 2), dropout))
            continue
        if name == "ska_rcrnn":
            frequency_wise = [SelectiveKernel(out_channels, 2, bin_count=32 >> index)] if index < 3 else []
            body = nn.Sequential(*frequency_wise, SelectiveKernel(out_channels, 8))
        elif name in ("rcrnn", "rcrnn_no_cbam"):
            body = nn.Sequential(make_conv(out_channels, out_channels, 3), make_batch_norm(out_channels))
        else:
            raise ValueError(f"unknown network: {name}")
        blocks.append(ResidualBlock(in_channels, out_channels, body, name != "rcrnn_no_cbam", dropout))
    return Crnn(blocks, width, class_count, gru_relu and name != "crnn", dropout)
