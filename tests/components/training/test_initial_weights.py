import os
import re

import pytest
import torch
from torch import nn

from components.errors import UserError
from components.training.initial_weights import start_from
from models.architecture import NAMED
from models.detector import Detector
from models.weights import TrainedModel, save_weights
from pipeline.initial_weights import fetch_initial_weights
from pipeline.workspace import Workspace


def saved(path, name, classes):
    detector = Detector(NAMED[name], len(classes))
    save_weights(path, TrainedModel(name, detector, classes, tuple(range(len(classes))), 64))
    return detector


def test_layers_that_fit_are_taken_and_class_rows_follow_their_names(tmp_path):
    donor = saved(tmp_path / "donor", "yolov8n", ("car", "person", "Dog"))
    detector = Detector(NAMED["dark-yolo"], 3)
    own = detector.head.levels[1].class_output.weight.clone()
    taken = start_from(tmp_path / "donor", detector, ("dog", "Boat", "Car"))

    rows, theirs = (network.head.levels[1].class_output.weight for network in (detector, donor))
    assert torch.equal(rows, torch.stack([theirs[2], own[1], theirs[0]]))
    assert torch.equal(detector.neck.out4.leave.conv.weight, donor.neck.out4.leave.conv.weight)
    assert "backbone.pooling.enter" in taken.layers and "backbone.pooling.leave" not in taken.layers
    assert taken.describe().endswith("head 18 of 18, enhancer 0 of 3; class rows: dog, Car")


def test_a_network_of_another_scale_is_refused(tmp_path):
    saved(tmp_path / "donor", "yolov8n", ("car",))
    with pytest.raises(UserError, match="one scale"):
        start_from(tmp_path / "donor", Detector(NAMED["yolov8s"], 1), ("car",))


class RunsOnLoad:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return os.mkdir, (str(self.marker),)


def module_tree(tensors):
    root = nn.Module()
    for name, tensor in tensors.items():
        *path, last = name.split(".")
        module = root
        for part in path:
            if part not in module._modules:
                module.add_module(part, nn.Module())
            module = module._modules[part]
        module.register_buffer(last, tensor)
    return root


def test_a_yolov8_checkpoint_is_read_without_running_its_code(tmp_path):
    expected = {
        "model.0.conv.weight": "backbone.stem.conv.weight",
        **{
            f"model.0.bn.{part}": f"backbone.stem.norm.{part}"
            for part in ("weight", "bias", "running_mean", "running_var")
        },
        "model.6.m.1.cv2.conv.weight": "backbone.stage4.1.bottlenecks.1.1.conv.weight",
        "model.22.cv3.0.2.weight": "head.levels.0.class_output.weight",
        "model.22.cv3.0.2.bias": "head.levels.0.class_output.bias",
    }
    detector = Detector(NAMED["yolov8n"], 2)
    tensors = {theirs: torch.rand_like(detector.state_dict()[ours]).half() for theirs, ours in expected.items()}
    network = module_tree(tensors)
    network.names = {0: "a", 1: "b"}
    torch.save({"model": None, "ema": network, "extra": RunsOnLoad(tmp_path / "ran")}, tmp_path / "yolov8n.pt")

    taken = start_from(tmp_path / "yolov8n.pt", detector, ("a", "b"))
    assert not (tmp_path / "ran").exists()
    assert taken.layers == ("backbone.stem", "head.levels.0.class_output")  # the third lacks its batch norm
    for theirs, ours in expected.items():
        assert torch.equal(detector.state_dict()[ours], tensors[theirs].float()) != theirs.startswith("model.6")


@pytest.mark.parametrize("write", [lambda path: path.write_text("hello"), lambda path: torch.save({"a": 1}, path)])
def test_another_kind_of_file_is_refused(write, tmp_path):
    write(tmp_path / "other.pt")
    with pytest.raises(UserError, match=r"train.init: .*other.pt is"):
        start_from(tmp_path / "other.pt", Detector(NAMED["yolov8n"], 1), ("a",))


def test_the_description_follows_the_content(tmp_path):
    descriptions = set()
    for content in (b"one", b"two"):
        (tmp_path / "w.pt").write_bytes(content)
        descriptions.add(fetch_initial_weights(Workspace(tmp_path), "w.pt").description)
    assert len(descriptions) == 2 and all(re.fullmatch(r"w.pt sha256:\w{16}", text) for text in descriptions)
    with pytest.raises(UserError, match="no file"):
        fetch_initial_weights(Workspace(tmp_path), "missing.pt")
