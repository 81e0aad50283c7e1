"""What the processes of `test_workers` run."""

import os
from contextlib import suppress
from datetime import timedelta
from unittest.mock import patch

import torch
import torch.distributed as dist
from torch import nn

from components.data.cache import decode_dataset
from components.training import loop
from components.training.learner import Learner
from components.training.schedule import Rates
from components.training.store import RunStore
from components.training.workers import sum_over_workers, worker_count, worker_rank
from models.architecture import NAMED
from models.assigner import Targets
from models.detector import Detector
from tests.training_support import job_for, recipe_for


def _learner_and_share():
    torch.manual_seed(0)
    learner = Learner(Detector(NAMED["goi-yolo"], 2), recipe_for(recipe="paper"), torch.float32, compiled=False)
    images, boxes = torch.rand(4, 3, 64, 64), torch.zeros(4, 1, 4)
    boxes[:2] = torch.tensor([4.0, 8, 60, 56])
    images, boxes = (whole.chunk(worker_count())[worker_rank()] for whole in (images, boxes))
    return learner, images, Targets(boxes, torch.zeros(len(boxes), 1, dtype=torch.long))


def gradient(_):
    learner, images, targets = _learner_and_share()
    learner.detector.eval()  # batch norm aside
    learner.learn(images, targets)
    sum_over_workers(learner.gradient)
    return learner.gradient


def skipping(_):
    learner, images, targets = _learner_and_share()
    before = learner.weights.clone()
    learner.learn(images * torch.nan if worker_rank() == 1 else images, targets)
    learner.update(Rates(0.1, 0.1, 0.9, 0.1, 0.5))
    return int(learner.updates), int(learner.skipped_in_a_row), torch.equal(before, learner.weights)


class _Guesser(nn.Module):
    """Guesses one box, as red and as green, with scores that depend on the picture."""

    def detect(self, images):
        boxes = torch.tensor([12.0, 12, 40, 40]).expand(len(images), 1, 4)
        return boxes, images.mean((2, 3))[:, None, :2]


def validation(folder):
    job = job_for(folder, val_images=21)
    return loop.validate(_Guesser(), job.val, decode_dataset(job.val, 64, job.cache_folder), job.device)


def uneven(folder):
    """145 images at batch 48, and one worker has no validation image. The score stands still, so patience ends it."""
    job = job_for(folder, images=145, batch_size=48, epochs=5, patience=1, validate_every=1)
    reports = []
    with patch.object(loop, "mean_average_precision", return_value=(0.5, 0.5)):
        loop.train(job, RunStore(str(folder / "uneven")), reports.append)
    return [record.epoch for record in reports]


def shrinking(folder):
    epochs = []

    def stop(record):
        epochs.append(record.epoch)
        raise InterruptedError

    with suppress(InterruptedError):
        loop.train(job_for(folder, epochs=2), RunStore(str(folder / "shrinking")), stop)
    return epochs


GROUPS = {
    4: [validation],
    3: [uneven],
    2: [gradient, skipping, validation, shrinking],
    1: [gradient, validation, shrinking],
}


def run_groups(rank, folder):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    for workers, cases in GROUPS.items():
        if rank < workers:
            dist.init_process_group("gloo", (folder / f"group-{workers}").as_uri(), timedelta(minutes=3), workers, rank)
            for case in cases:
                torch.save(case(folder), folder / f"{case.__name__}-{workers}-{rank}")
            dist.barrier()
            dist.destroy_process_group()
