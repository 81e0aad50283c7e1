"""Real processes over gloo, against one process."""

import pytest
import torch

from components.training.checkpoints import load_checkpoint
from components.training.store import RunStore
from tests import worker_cases


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """What each rank found, for each size of group. The four processes start once."""
    folder = tmp_path_factory.mktemp("workers")
    torch.multiprocessing.spawn(worker_cases.run_groups, (folder,), nprocs=4)
    return folder, lambda case, workers: [torch.load(folder / f"{case}-{workers}-{rank}") for rank in range(workers)]


def test_two_workers_give_the_gradient_of_one_though_one_sees_only_background(results):
    _, found = results
    (alone,), (first, second) = found("gradient", 1), found("gradient", 2)
    assert torch.equal(first, second)
    assert (first - alone).norm() < 1e-4 * alone.norm()


def test_a_step_that_is_not_finite_on_one_worker_is_skipped_on_all(results):
    assert results[1]("skipping", 2) == [(0, 1, True)] * 2


def test_validation_gives_the_same_scores_on_any_number_of_workers(results):
    scores = [score for workers in (1, 2, 4) for score in results[1]("validation", workers)]
    assert len(set(scores)) == 1
    assert 0.05 < scores[0][0] < 1


def test_uneven_data_and_early_stopping_keep_three_workers_in_step(results):
    folder, found = results
    assert found("uneven", 3) == [[1, 2]] * 3
    final = load_checkpoint(RunStore(str(folder / "uneven")))
    assert final.progress.finished and final.tensors["step/updates"] == 8


def test_a_run_begun_on_two_workers_finishes_on_one(results):
    folder, found = results
    assert found("shrinking", 2) == [[1]] * 2
    assert found("shrinking", 1) == [[2]]
    assert load_checkpoint(RunStore(str(folder / "shrinking"))).progress.finished
