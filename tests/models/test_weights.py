import pytest
import torch

from models import weights
from models.architecture import NAMED
from models.detector import Detector
from models.weights import TrainedModel, WeightsError, load_weights, save_weights


@pytest.fixture(scope="module")
def model():
    return TrainedModel("dark", Detector(NAMED["dark-yolo"], 3), ("cup (small)", "人", "=1+1"), (1, 3, 90), 320)


def test_weights_come_back_whole_and_save_to_the_same_bytes(model, tmp_path):
    model.detector.backbone.stem.conv.weight.data[0, 0, 0, 0] = 1e5  # beyond 16 bits
    save_weights(tmp_path / "first", model)
    loaded = load_weights(tmp_path / "first")
    assert (loaded.classes, loaded.category_ids, loaded.image_size) == (model.classes, (1, 3, 90), 320)
    assert loaded.detector.architecture == NAMED["dark-yolo"]
    torch.testing.assert_close(loaded.detector.state_dict(), model.detector.state_dict(), rtol=0, atol=0)
    save_weights(tmp_path / "second", loaded)
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


def test_damaged_and_newer_files_are_named_as_such(model, tmp_path, monkeypatch):
    path = tmp_path / "model.safetensors"
    with monkeypatch.context() as patch:
        patch.setattr(weights, "FORMAT_VERSION", weights.FORMAT_VERSION + 1)
        save_weights(path, model)
    with pytest.raises(WeightsError, match="newer release"):
        load_weights(path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(WeightsError, match="damaged"):
        load_weights(path)


@pytest.mark.parametrize("change", [(b"sci", b"new"), (b"enhancer", b"improver"), (b"image_size", b"other_name")])
def test_a_header_that_this_copy_cannot_follow_is_named_as_such(model, tmp_path, change):
    save_weights(path := tmp_path / "model.safetensors", model)
    path.write_bytes(path.read_bytes().replace(*change, 1))
    with pytest.raises(WeightsError, match="has a part that this copy of lowlight lacks"):
        load_weights(path)
