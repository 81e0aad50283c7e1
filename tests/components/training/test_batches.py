from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from components.data.cache import decode_dataset
from components.lighting import Condition, LightingRanges
from components.training.batches import Batches
from components.training.plan import Planner
from components.training.render import _scale_hsv
from tests.training_support import COLOURS, recipe_for, rectangles, without_colour_changes


def batches_of(dataset, recipe, folder, resident=True):
    decoded = decode_dataset(dataset, recipe.image_size, folder)
    return Batches(Planner(dataset, decoded, recipe), decoded, torch.device("cpu"), resident=resident, compiled=False)


def test_mosaic_and_affine_equal_a_canvas_warped_by_opencv(tmp_path):
    recipe = without_colour_changes(recipe_for(recipe="paper", image_size=128, batch_size=8))
    batches = batches_of(rectangles(8, long_side=128), recipe, tmp_path)
    plan, (images, _) = next(batches.planner.epoch(0)), next(batches.epoch(0))
    for picture, ours in enumerate(images.permute(0, 2, 3, 1).numpy() * 255):
        canvas = np.full((256, 256, 3), 114, np.float32)
        for tile, position in enumerate(plan.images[picture]):
            pixels = batches.decoded.image(position)
            top, left = 128 - pixels.shape[0] * (tile < 2), 128 - pixels.shape[1] * (tile % 2 == 0)
            canvas[top : top + pixels.shape[0], left : left + pixels.shape[1]] = pixels
        scale = plan.scale[picture]
        shift = plan.corner[picture] - 127.5 * scale - 0.5
        expected = cv2.warpAffine(canvas, np.c_[np.eye(2) * scale, shift], (128, 128), borderValue=(114,) * 3)
        expected = expected[:, ::-1] if plan.flip[picture] else expected
        # They differ along the tiles' edges alone, where OpenCV blends in the neighbour.
        assert (np.abs(ours - expected).max(2) > 8).mean() < 0.05


@pytest.mark.parametrize(("name", "epoch"), [("paper", 0), ("paper", 19), ("fast", 0), ("fast", 19)])
def test_every_box_sits_tightly_on_its_object(name, epoch, tmp_path):
    recipe = without_colour_changes(recipe_for(recipe=name, epochs=20, image_size=128, batch_size=16))
    images, (boxes, labels) = next(batches_of(rectangles(16, long_side=200), recipe, tmp_path).epoch(epoch))
    assert (boxes[..., 2] > 0).sum() >= 16
    for image, picture_boxes, picture_labels in zip(images, boxes, labels, strict=True):
        coloured = (image.amax(0) - image.amin(0)) > 0.9
        boxed = torch.zeros_like(coloured)
        for (left, top, right, bottom), label in zip(picture_boxes.round().long(), picture_labels, strict=True):
            boxed[top:bottom, left:right] = True
            inside = image[:, top + 1 : bottom - 1, left + 1 : right - 1].flatten(1).T * 255
            assert right == 0 or ((inside - torch.tensor(COLOURS[label])).abs() < 100).all()
        # The recipe leaves an object unlabelled when under a tenth of it is in the picture, as mosaics often make it.
        assert (coloured & ~boxed).float().mean() < (0.1 if epoch == 0 else 0.02)


def test_hsv_gains_equal_opencv():
    rgb, gains = np.random.default_rng(0).random((32, 32, 3), np.float32), np.array([1.015, 1.6, 1.3], np.float32)
    hsv = cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV) * gains
    expected = cv2.cvtColor(np.dstack([hsv[..., 0] % 360, hsv[..., 1:].clip(0, 1)]), cv2.COLOR_HSV2RGB)
    ours = _scale_hsv(torch.from_numpy(rgb).permute(2, 0, 1)[:, None], torch.from_numpy(gains)[None])
    np.testing.assert_allclose(ours[:, 0].permute(1, 2, 0), expected, atol=1e-4)


def test_training_darkens_as_evaluation_does_and_leaves_the_padding(tmp_path):
    plain = without_colour_changes(recipe_for())
    ranges = LightingRanges(probability=1, gamma=(1, 1), contrast=(0.4, 0.4))
    dark = replace(plain, augmentation=replace(plain.augmentation, lighting=ranges))
    images = torch.cat([images for images, _ in batches_of(rectangles(16), dark, tmp_path).epoch(0)])
    assert set((images.amax((1, 2, 3)) * 255).round().tolist()) <= {255, 114, Condition(contrast=0.4).table()[255]}
    assert ((images * 255).round() == 102).any() and not ((images * 255).round() == round(0.4 * 114)).all(1).any()


@pytest.mark.parametrize("resident", [True, False])
def test_a_batch_is_the_same_however_it_is_shared_out_or_fed(resident, tmp_path):
    dataset, recipe = rectangles(20), recipe_for(recipe="paper", batch_size=6)
    whole = list(batches_of(dataset, recipe, tmp_path).epoch(1))
    shares = [list(batches_of(dataset, recipe, tmp_path, resident).epoch(1, rank, 3)) for rank in range(3)]
    assert len(whole) == 4
    for (images, targets), *parts in zip(whole, *shares, strict=True):
        assert torch.equal(images, torch.cat([part[0] for part in parts]))
        assert torch.equal(targets.boxes_xyxy, torch.cat([part[1].boxes_xyxy for part in parts]))


def test_an_epoch_leads_with_every_image_and_epochs_differ(tmp_path):
    planner = batches_of(rectangles(10), recipe_for(), tmp_path).planner
    orders = [np.concatenate([plan.images[:, 0] for plan in planner.epoch(epoch)]).tolist() for epoch in (0, 1)]
    assert set(orders[0]) == set(orders[1]) == set(range(10))
    assert orders[0] != orders[1]


def test_a_crowded_picture_keeps_every_box_and_crowd_regions_are_left_out(tmp_path):
    dataset = rectangles(1)
    many = {"boxes_xyxy": np.tile([[18.0, 18, 30, 30]], (301, 1)), "labels": np.zeros(301, np.int64)}
    dataset = replace(dataset, samples=(replace(dataset.samples[0], **many, crowd=np.arange(301) == 0),))
    _, targets = next(batches_of(dataset, recipe_for(mosaic_off_epochs=4), tmp_path).epoch(3))
    assert targets.boxes_xyxy.shape == (4, 512, 4)
    assert (targets.boxes_xyxy[..., 2] > 0).sum(1).tolist() == [300] * 4


def test_the_decoded_cache_follows_content_and_size_and_mends_itself(tmp_path):
    for seed, size in ((0, 64), (1, 64), (1, 32)):
        dataset = rectangles(3, seed)
        expected = cv2.resize(dataset.image(dataset.samples[2]), None, fx=size / 64, fy=size / 64)
        np.testing.assert_array_equal(decode_dataset(dataset, size, tmp_path).image(2), expected)
    next(tmp_path.glob("*-32.rgb")).write_bytes(b"torn")
    np.testing.assert_array_equal(decode_dataset(dataset, 32, tmp_path).image(2), expected)
