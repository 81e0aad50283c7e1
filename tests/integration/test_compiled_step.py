"""The step as a GPU runs it, compiled, against the eager one."""

import os
from functools import partial

import pytest
import torch

from components.data.cache import decode_dataset
from components.training.batches import Batches
from components.training.job import initial_detector
from components.training.learner import Learner
from components.training.plan import Planner
from components.training.schedule import Rates
from tests.training_support import job_for

pytestmark = pytest.mark.cluster


@pytest.mark.parametrize(("model", "recipe"), [("dark-yolo", "fast"), ("goi-yolo", "paper")])
def test_compiled_and_eager_steps_agree(model, recipe, tmp_path, monkeypatch):
    # By default, everything up to the generation of kernels, which takes minutes on a CPU and differs on a GPU anyway.
    backend = os.environ.get("LOWLIGHT_TEST_COMPILER", "aot_eager")
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    torch._dynamo.reset()
    job = job_for(tmp_path, model, images=4, recipe=recipe)
    decoded, results = decode_dataset(job.train, 64, job.cache_folder), []
    for compiled in (False, True):
        learner = Learner(initial_detector(job, decoded, fit=False), job.recipe, torch.float32, compiled)
        planner = Planner(job.train, decoded, job.recipe)
        [batch] = Batches(planner, decoded, job.device, resident=True, compiled=compiled).epoch(0)
        start = learner.weights.clone()
        learner.learn(*batch)
        gradient = learner.gradient.clone()
        learner.update(Rates(0.01, 0.01, 0.9, 0.01, 0.5))
        statistics = torch.cat(learner.averaged_statistics)
        results.append((learner.loss_sums, gradient, statistics, learner.averaged_weights - start))
    for eager, compiled, tolerance in zip(*results, (1e-4, 1e-2, 1e-4, 1e-1), strict=True):
        assert (compiled - eager).norm() < tolerance * eager.norm()
