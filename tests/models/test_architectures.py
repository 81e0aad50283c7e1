from dataclasses import replace

import pytest
import torch
from torch import nn

from models.architecture import NAMED, Architecture
from models.assigner import Targets
from models.complexity import complexity, parameter_count
from models.detector import Detector
from models.fuse import fused
from models.loss import detection_loss

DECODER_CONSTANTS = 16  # the published totals count the box decoder's 0 to 15 as parameters
GOI = NAMED["goi-yolo"]
# Unfused parameters, fused parameters and fused GFLOPs, at 12 classes and 640 px, without the enhancer.
PUBLISHED = {
    "yolov8n": (NAMED["yolov8n"], 3_013_188, 3_007_988, 8.09),
    "yolov8s": (NAMED["yolov8s"], 11_140_244, 11_130_228, 28.46),
    "dark-yolo": (NAMED["dark-yolo"], 2_748_539, 2_743_339, 7.46),
    "goi-yolo": (GOI, 2_712_516, 2_676_084, 5.86),
    "zero-dce": (Architecture(enhancer="zero-dce"), 3_013_188, 3_007_988, 8.09),
    "simam": (Architecture(block="simam"), 3_013_188, 3_007_988, 8.09),
    "pconv": (Architecture(block="pconv"), 2_613_348, 2_608_148, 6.92),
    "csppf-parallel": (Architecture(pooling="csppf-parallel"), 3_111_492, 3_106_292, 8.17),
    "dramit": (Architecture(attention="dramit"), 3_050_075, 3_044_875, 8.55),
    "aspp": (Architecture(pooling="aspp"), 5_078_340, 5_073_524, 9.69),
    "sppfcspc": (Architecture(pooling="sppfcspc"), 4_621_636, 4_615_028, 9.38),
    "basicrfb": (Architecture(pooling="basicrfb"), 3_178_852, 3_172_996, 8.23),
    "repgfpn": (Architecture(neck="repgfpn"), 3_292_804, 3_256_500, 8.30),
    "dysample": (Architecture(upsampler="dysample"), 3_025_540, 3_020_340, 8.11),
    "group": (Architecture(head="group"), 2_424_644, 2_419_316, 5.64),
    "conv": (replace(GOI, head="conv"), 3_443_652, 3_407_220, 7.02),
    "emsconv": (replace(GOI, head="emsconv"), 2_938_756, 2_902_100, 6.10),
    "emsconvp": (replace(GOI, head="emsconvp"), 3_208_004, 3_171_124, 6.59),
    "scconv": (replace(GOI, head="scconv"), 2_825_860, 2_789_876, 5.89),
}


@pytest.mark.parametrize("name", PUBLISHED)
def test_every_variant_matches_its_count_learns_and_fuses(name):
    architecture, unfused_count, fused_count, gflops = PUBLISHED[name]
    torch.manual_seed(0)
    detector = Detector(architecture, 12)
    counts = complexity(detector, 640)
    assert parameter_count(detector) - parameter_count(detector.enhancer) + DECODER_CONSTANTS == unfused_count
    assert counts.parameters + DECODER_CONSTANTS == fused_count
    assert counts.gflops == pytest.approx(gflops, abs=0.006)

    for norm in detector.modules():
        if isinstance(norm, nn.BatchNorm2d):
            norm.momentum = 1.0  # one batch then gives statistics under which every layer matters
            nn.init.uniform_(norm.weight, 0.3, 0.7)
            nn.init.uniform_(norm.bias, 0, 0.5)
    images = torch.rand(4, 3, 96, 64)
    targets = Targets(torch.tensor([[[4.0, 8, 60, 90]]]).repeat(4, 1, 1), torch.ones(4, 1, dtype=torch.long))
    detection_loss(detector.train()(images), targets)[0].sum().backward()
    starved = [key for key, value in detector.named_parameters() if value.requires_grad and value.grad is None]
    assert all(name == "scconv" and ".stem.norm." in key for key in starved)  # its hard mask passes no gradient

    deployed = fused(detector)
    assert not any(isinstance(module, nn.BatchNorm2d) for module in deployed.modules())
    with torch.no_grad():
        for before, after in zip(detector.eval()(images), deployed(images), strict=True):
            torch.testing.assert_close(after, before, atol=2e-3, rtol=0)


def test_enhancers_have_their_published_sizes():
    assert parameter_count(Detector(NAMED["dark-yolo"], 1).enhancer) == 258
    assert parameter_count(Detector(Architecture(enhancer="zero-dce"), 1).enhancer) == 10_561


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("level", [0.0, 1.0])
def test_black_and_white_batches_give_finite_losses(precision, level):
    torch.manual_seed(0)
    detector = Detector(replace(NAMED["dark-yolo"], upsampler="dysample"), 2).train()
    targets = Targets(torch.tensor([[[4.0, 4, 28, 28]]]).repeat(2, 1, 1), torch.zeros(2, 1, dtype=torch.long))
    with torch.autocast("cpu", precision, precision != torch.float32):
        predictions = detector(torch.full((2, 3, 32, 32), level))
    assert detection_loss(predictions, targets)[0].isfinite().all()


@pytest.mark.parametrize(("changes", "cause"), [({"groups": 3}, "must divide"), ({"block": "c3"}, "must be one of")])
def test_impossible_parts_are_refused(changes, cause):
    with pytest.raises(ValueError, match=cause):
        replace(GOI, **changes)
