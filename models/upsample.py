"""DySample: ×2 upsampling that learns where each new pixel reads from."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class DySample(nn.Module):
    def __init__(self, channels: int, beta: float, groups: int) -> None:
        super().__init__()
        self.beta, self.groups = beta, groups
        self.offset = nn.Conv2d(channels, 8 * groups, 1)
        nn.init.normal_(self.offset.weight, std=0.001)
        assert self.offset.bias is not None
        nn.init.zeros_(self.offset.bias)

    def forward(self, x: Tensor) -> Tensor:
        batch, channels, rows, columns = x.shape
        # Positions need 32 bits: 16 cannot tell neighbouring pixels of a large map apart.
        shift_x, shift_y = (self.beta * F.pixel_shuffle(self.offset(x), 2).float()).split(self.groups, 1)
        centre_x = torch.arange(2 * columns, device=x.device) / 2 + 0.25
        centre_y = torch.arange(2 * rows, device=x.device)[:, None] / 2 + 0.25
        grid = torch.stack([(centre_x + shift_x) / columns, (centre_y + shift_y) / rows], -1) * 2 - 1
        if self.training:
            grid = grid.nan_to_num()  # on a CPU, NaN here crashes the backward pass, where the step should be skipped
        grouped = x.reshape(batch * self.groups, -1, rows, columns).float()
        sampled = F.grid_sample(grouped, grid.flatten(0, 1), padding_mode="border", align_corners=False)
        # Layers that concatenate this with channels-last maps would otherwise fall back to the slow layout.
        return sampled.view(batch, channels, 2 * rows, 2 * columns).to(x.dtype, memory_format=torch.channels_last)
