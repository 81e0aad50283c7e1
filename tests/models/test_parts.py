"""Wiring that parameter counts cannot show, each against a plain restatement of its definition."""

import itertools

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from models.attention import ChannelAttention, WindowAttention
from models.blocks import SimAM
from models.complexity import parameter_count
from models.pooling import POOLINGS
from models.sci import SCI, SCIObjective, smoothness
from models.upsample import DySample
from models.zero_dce import ZeroDCE, ZeroDCEObjective


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_dysample_without_offsets_is_bilinear_upsampling():
    upsampler, x = DySample(16, beta=0.25, groups=4), torch.randn(2, 16, 5, 7)
    nn.init.zeros_(upsampler.offset.weight)
    torch.testing.assert_close(upsampler(x), F.interpolate(x, scale_factor=2, mode="bilinear"))


@pytest.mark.parametrize(("axis", "group", "down", "across"), [(0, 1, 0, 1), (1, 3, 1, 0)])
def test_each_dysample_offset_moves_one_pixel_of_one_group_along_one_axis(axis, group, down, across):
    upsampler = DySample(4, beta=0.25, groups=4)
    nn.init.zeros_(upsampler.offset.weight)
    ramp = (torch.arange(6.0) + 100 * torch.arange(6.0)[:, None]).expand(1, 4, 6, 6)
    still = upsampler(ramp).detach()
    upsampler.offset.bias.data[16 * axis + 4 * group + 2 * down + across] = 1
    expected = torch.zeros_like(still)
    expected[0, group, down::2, across::2] = 0.25 * 100**axis
    inner = (..., slice(2, -2), slice(2, -2))
    torch.testing.assert_close((upsampler(ramp) - still)[inner], expected[inner], atol=1e-3, rtol=0)


def test_simam_follows_its_formula_and_bears_a_single_pixel():
    x = torch.randn(2, 3, 4, 5)
    distance = (x - x.mean((2, 3), keepdim=True)) ** 2
    torch.testing.assert_close(
        SimAM()(x), x * torch.sigmoid(distance / (4 * (x.var((2, 3), keepdim=True) + 1e-4)) + 0.5)
    )
    assert SimAM()(torch.ones(1, 2, 1, 1)).isfinite().all()


def test_csppf_crosses_its_pools():
    pooling, x = POOLINGS["csppf"](4), torch.randn(1, 2, 12, 12)
    pooling.enter = pooling.leave = nn.Identity()
    m, a = nn.MaxPool2d(5, 1, 2), nn.AvgPool2d(5, 1, 2)
    torch.testing.assert_close(pooling(x), torch.cat([x, m(x), a(x), a(m(x)), m(a(x)), m(a(m(x))), a(m(a(x)))], 1))


def test_window_attention_equals_a_loop_over_pixels():
    attention, qkv = WindowAttention(heads=2, width=3), torch.randn(1, 18, 4, 8)
    attention.project = nn.Identity()
    table = nn.init.normal_(attention.position_bias).view(2, 7, 7)
    expected = torch.zeros(1, 6, 4, 8)
    for head, row, column in itertools.product(range(2), range(4), range(8)):
        query, key, value = qkv[0].view(2, 3, 3, 4, 8)[head]
        window = [(r, column // 4 * 4 + c) for r in range(4) for c in range(4)]
        logits = [
            10 * F.cosine_similarity(query[:, row, column], key[:, r, c], 0) + table[head, row - r + 3, column - c + 3]
            for r, c in window
        ]
        values = torch.stack([value[:, r, c] for r, c in window])
        expected[0, 3 * head : 3 * head + 3, row, column] = torch.stack(logits).softmax(0) @ values
    torch.testing.assert_close(attention(qkv), expected, atol=1e-4, rtol=0)


def test_channel_attention_mixes_channels_by_their_likeness():
    attention, qkv = ChannelAttention(4), torch.randn(1, 12, 3, 5)
    attention.project = nn.Identity()
    query, key, value = qkv.view(3, 4, 15)
    expected = (10 * F.cosine_similarity(query[:, None], key[None], 2)).softmax(1) @ value
    torch.testing.assert_close(attention(qkv), expected.view(1, 4, 3, 5))


def test_smoothness_sums_over_all_24_shifts():
    x, expected = torch.rand(1, 3, 7, 8), 0
    for down, right in itertools.product(range(-2, 3), repeat=2):
        pairs = [(r, c) for r in range(7) for c in range(8) if 0 <= r + down < 7 and 0 <= c + right < 8]
        expected += sum((x[0, :, r, c] - x[0, :, r + down, c + right]).abs().sum() for r, c in pairs) / len(pairs)
    torch.testing.assert_close(smoothness(x, guide=torch.zeros_like(x)), expected)


def test_sci_has_its_published_calibrator():
    assert parameter_count(SCIObjective(SCI())) == 258 + 5_619


@pytest.mark.parametrize(("kind", "objective_kind"), [(SCI, SCIObjective), (ZeroDCE, ZeroDCEObjective)])
def test_fitting_an_enhancer_lowers_its_loss_and_brightens(kind, objective_kind):
    enhancer = kind()
    dark = F.interpolate(0.2 * torch.rand(1, 3, 4, 4), size=32, mode="bilinear")
    objective = objective_kind(enhancer)
    optimizer, losses = torch.optim.Adam(objective.parameters(), 1e-2), []
    for _ in range(20):
        optimizer.zero_grad()
        losses.append(objective(dark))
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0]
    assert enhancer(dark).mean() > 1.3 * dark.mean()
