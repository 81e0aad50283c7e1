import hashlib
import io
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

from components.data.cache import decode_dataset
from components.evaluation.detections import Detections
from components.evaluation.inference import detect_images
from components.lighting import Condition
from components.serving.runtime import PADDING
from models.architecture import NAMED
from models.fuse import fused
from tests.detection_samples import lively_detector, picture, pictured, sample

CPU = torch.device("cpu")


class WhiteFinder(torch.nn.Module):
    """Boxes the white pixels of each image."""

    def detect(self, images):
        self.seen = images
        boxes = []
        for white in images[:, 0] > 0.75:
            rows, columns = white.nonzero().T if white.any() else torch.zeros(2, 1)
            boxes.append([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]])
        return torch.tensor(boxes), torch.ones(len(images), 1, 1)


def marked(width, height, box):
    image = np.zeros((height, width, 3), np.uint8)
    image[box[1] : box[3], box[0] : box[2]] = 255
    return image


def test_boxes_come_back_in_source_pixels(tmp_path):
    boxes = [(40, 20, 200, 60), (10, 100, 50, 250), (4, 6, 20, 18)]
    dataset = pictured([marked(*size, box) for size, box in zip([(256, 74), (90, 256), (32, 22)], boxes, strict=True)])
    found = detect_images(WhiteFinder(), dataset, decode_dataset(dataset, 128, tmp_path), CPU)
    assert found.image.tolist() == [0, 1, 2]
    assert found.boxes_xyxy == pytest.approx(np.array(boxes), abs=0.3)


@pytest.mark.parametrize(
    ("upright", "size", "box"), [(False, (100, 40), (10, 5, 40, 25)), (True, (40, 100), (15, 10, 35, 40))]
)
def test_boxes_follow_the_labels_of_a_rotated_photo(tmp_path, upright, size, box):
    exif, buffer = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.fromarray(marked(100, 40, (10, 5, 40, 25))).save(buffer, "JPEG", exif=exif, quality=95)
    photo = sample("photo.jpg", size=size, digest=hashlib.sha256(buffer.getvalue()).hexdigest(), upright=upright)
    dataset = replace(pictured([]), samples=(photo,), encoded=lambda _: buffer.getvalue())
    found = detect_images(WhiteFinder(), dataset, decode_dataset(dataset, 96, tmp_path), CPU)
    assert found.boxes_xyxy[0] == pytest.approx(box, abs=1.1)


def test_a_condition_changes_the_picture_and_not_the_padding(tmp_path):
    dataset, finder = pictured([np.full((40, 64, 3), 204, np.uint8)]), WhiteFinder()
    detect_images(finder, dataset, decode_dataset(dataset, 64, tmp_path), CPU, condition=Condition(2, 0.5))
    assert (finder.seen[0, 0, :, 0] * 255).round().tolist() == [PADDING] * 12 + [82] * 40 + [PADDING] * 12


@pytest.mark.parametrize("name", ["dark-yolo", "goi-yolo"])
def test_detections_are_the_same_on_any_number_of_ranks(tmp_path, name):
    dataset = pictured([picture(n, *[(64, 64), (64, 30), (25, 64)][n % 3]) for n in range(21)])
    detector, decoded = fused(lively_detector(NAMED[name])), decode_dataset(dataset, 64, tmp_path)
    whole = detect_images(detector, dataset, decoded, CPU)
    assert len(set(whole.image)) == 21
    for ranks in (2, 4):
        shares = [*(range(rank, 21, ranks) for rank in range(ranks)), []]
        joined = Detections.concatenate(detect_images(detector, dataset, decoded, CPU, share) for share in shares)
        for column in ("image", "label", "boxes_xyxy"):
            assert np.array_equal(getattr(joined, column), getattr(whole, column))
        # The last few values of a batch miss the vector instructions, and may round the other way.
        np.testing.assert_array_max_ulp(joined.score, whole.score, 4)
