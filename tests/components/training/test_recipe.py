import math

import pytest

from components.errors import UserError
from components.lighting import LightingRanges
from components.training.config import TrainConfig
from components.training.job import check_determinism
from components.training.recipe import resolve_recipe, resolve_workers
from components.training.schedule import Schedule
from models.architecture import NAMED


def resolved(model, gpus=1, **config):
    return resolve_recipe(TrainConfig(**config), NAMED[model], LightingRanges(), seed=0, demo=False, gpus=gpus)


@pytest.mark.parametrize(("model", "epochs", "batch"), [("dark-yolo", 200, 16), ("goi-yolo", 400, 32)])
def test_the_paper_recipe_defaults_to_each_papers_values(model, epochs, batch):
    recipe = resolved(model, gpus=8, recipe="paper")
    assert (recipe.epochs, recipe.batch_size, recipe.image_size, recipe.mosaic_off_epochs) == (epochs, batch, 640, 10)
    assert recipe.augmentation.lighting is None


def test_the_paper_schedule_warms_up_then_falls_by_epoch():
    schedule = Schedule(resolved("dark-yolo", recipe="paper"), image_count=1600)
    assert schedule.rates(0, 1)[:4] == pytest.approx((0, 0.1, 0.8, 0.0005))
    assert schedule.rates(150, 1)[:3] == pytest.approx((0.0099505 / 2, (0.1 + 0.0099505) / 2, 0.8685))
    assert schedule.rates(10_099, 2000) == pytest.approx((0.00505, 0.00505, 0.937, 0.0005, 0.9999 * (1 - 1 / math.e)))
    assert [schedule.accumulation(step) for step in (0, 100, 300, 9000)] == [1, 2, 4, 4]


@pytest.mark.parametrize("epochs", [1, 2, 7, 200])
def test_the_fast_recipe_grows_to_full_size_at_any_length(epochs):
    recipe = resolved("goi-yolo", epochs=epochs)
    sizes = [recipe.image_size_at(epoch) for epoch in range(epochs)]
    assert sizes == sorted(sizes) and sizes[-1] == 640 and all(size % 32 == 0 for size in sizes)
    assert recipe.validates_after(epochs)


def test_the_fast_batch_grows_with_the_gpus():
    assert [resolved("dark-yolo", gpus).batch_size for gpus in (0, 1, 4)] == [16, 32, 128]


@pytest.mark.parametrize(("batch", "gpus", "workers"), [(16, 0, 1), (16, 8, 2), (32, 3, 2), (48, 3, 3), (4, 2, 1)])
def test_automatic_workers_divide_the_batch_and_get_eight_images_each(batch, gpus, workers):
    assert resolve_workers("auto", batch, gpus) == workers


def test_workers_that_do_not_divide_the_batch_are_refused():
    with pytest.raises(UserError, match="must divide"):
        resolve_workers(3, 16, 0)


def test_determinism_is_refused_only_where_it_cannot_be_met():
    check_determinism(NAMED["dark-yolo"], on_gpu=True)
    check_determinism(NAMED["goi-yolo"], on_gpu=False)
    with pytest.raises(UserError, match="grid_sample"):
        check_determinism(NAMED["goi-yolo"], on_gpu=True)
