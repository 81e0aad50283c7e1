"""D-RAMiT: window attention over pixels beside attention over channels."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

WINDOW = 4
HEADS = 4  # the last one attends over channels


def _cosine_logits(query: Tensor, key: Tensor, log_temperature: Tensor) -> Tensor:
    """[..., heads, tokens, features] twice -> [..., heads, tokens, tokens]."""
    # The default epsilon is zero in 16 bits.
    query, key = F.normalize(query.float(), dim=-1), F.normalize(key.float(), dim=-1)
    return query @ key.transpose(-1, -2) * log_temperature.clamp(max=math.log(100)).exp().view(-1, 1, 1)


class WindowAttention(nn.Module):
    displacement: Tensor

    def __init__(self, heads: int, width: int) -> None:
        super().__init__()
        self.heads, self.width = heads, width
        self.log_temperature = nn.Parameter(torch.full((heads,), math.log(10)))
        self.position_bias = nn.Parameter(torch.zeros(heads * (2 * WINDOW - 1) ** 2))
        self.project = nn.Conv2d(heads * width, heads * width, 1)
        cells = torch.cartesian_prod(torch.arange(WINDOW), torch.arange(WINDOW))
        rows, columns = (cells[:, None] - cells[None] + WINDOW - 1).unbind(-1)
        # A product with a one-hot table, because the backward pass of indexing is slow and unordered on a GPU.
        one_hot = F.one_hot((rows * (2 * WINDOW - 1) + columns).flatten()).T.float().contiguous()
        self.register_buffer("displacement", one_hot, persistent=False)

    def forward(self, qkv: Tensor) -> Tensor:
        """[batch, heads × 3 × width, rows, columns] -> [batch, heads × width, rows, columns]."""
        batch, _, rows, columns = qkv.shape
        down, across = rows // WINDOW, columns // WINDOW
        windows = qkv.permute(0, 2, 3, 1).reshape(batch, down, WINDOW, across, WINDOW, -1).transpose(2, 3)
        query, key, value = windows.reshape(-1, WINDOW**2, self.heads, 3, self.width).permute(3, 0, 2, 1, 4)
        bias = (self.position_bias.view(self.heads, -1) @ self.displacement).view(self.heads, WINDOW**2, WINDOW**2)
        mixed = (_cosine_logits(query, key, self.log_temperature) + bias).softmax(-1) @ value
        mixed = mixed.transpose(1, 2).reshape(batch, down, across, WINDOW, WINDOW, -1).transpose(2, 3)
        return self.project(mixed.reshape(batch, rows, columns, -1).permute(0, 3, 1, 2))


class ChannelAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width
        self.log_temperature = nn.Parameter(torch.full((1,), math.log(10)))
        self.project = nn.Conv2d(width, width, 1)

    def forward(self, qkv: Tensor) -> Tensor:
        """[batch, 3 × width, rows, columns] -> [batch, width, rows, columns]."""
        query, key, value = qkv.flatten(2).split(self.width, 1)
        weights = _cosine_logits(query, key, self.log_temperature).softmax(-1)
        # Transposed, so that the result is channels-last like its neighbours.
        mixed = value.transpose(1, 2) @ weights.transpose(1, 2)
        return self.project(mixed.unflatten(1, qkv.shape[2:]).permute(0, 3, 1, 2))


class PixelNorm(nn.LayerNorm):
    """Layer norm over the channels of each pixel."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


class DRAMiT(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        width = channels // HEADS
        self.parts = [3 * width * (HEADS - 1), 3 * width]
        self.qkv = nn.Conv2d(channels, 3 * channels, 1)
        self.spatial = WindowAttention(HEADS - 1, width)
        self.channel = ChannelAttention(width)
        self.depthwise = nn.Conv2d(channels, channels, 3, padding=1, groups=channels)
        self.pointwise = nn.Conv2d(channels, channels, 1)
        self.attention_norm = PixelNorm(channels)
        self.feed_forward = nn.Sequential(
            nn.Conv2d(channels, 2 * channels, 1), nn.GELU(), nn.Conv2d(2 * channels, channels, 1), PixelNorm(channels)
        )

    def forward(self, x: Tensor) -> Tensor:
        spatial, channel = self.qkv(x).split(self.parts, 1)
        attended = torch.cat([self.spatial(spatial), self.channel(channel)], 1)
        mixed = attended + F.leaky_relu(self.pointwise(attended + F.leaky_relu(self.depthwise(attended))))
        x = x + self.attention_norm(mixed)
        return x + self.feed_forward(x)
