import errno
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from components.data.cache import decode_dataset
from components.errors import UserError
from components.training import checkpoints, loop
from components.training.checkpoints import checkpoint_names, load_checkpoint
from components.training.loop import train, validate
from components.training.store import RunStore
from models.detector import Detector
from tests.training_support import job_for


class Killed(Exception):
    pass


def train_until(job, store, epoch):
    def kill(record):
        if record.epoch == epoch:
            raise Killed

    with pytest.raises(Killed):
        train(job, store, kill)


def assert_same_state(first, second):
    torch.testing.assert_close(load_checkpoint(first).tensors, load_checkpoint(second).tensors, rtol=0, atol=0)


@pytest.mark.parametrize(("model", "recipe"), [("dark-yolo", "paper"), ("goi-yolo", "fast")])
def test_a_killed_run_resumes_to_the_same_bits_across_the_end_of_mosaic(model, recipe, tmp_path):
    job = job_for(tmp_path, model, recipe=recipe, mosaic_off_epochs=1, validate_every=2)
    whole, broken = RunStore(str(tmp_path / "whole")), RunStore(str(tmp_path / "broken"))
    train(job, whole)
    train_until(job, broken, 2)
    resumed = []
    train(job, broken, resumed.append)
    assert [record.epoch for record in resumed] == [3, 4]
    assert_same_state(whole, broken)
    assert len(checkpoint_names(whole)) == 2


def test_a_damaged_checkpoint_is_passed_over_for_the_one_before(tmp_path):
    job, store = job_for(tmp_path, images=4, validate_every=4), RunStore(str(tmp_path / "run"))
    train_until(job, store, 3)
    _, newest = checkpoint_names(store)
    content = bytearray(store.read(newest))
    content[len(content) // 2] ^= 1
    store.write(newest, bytes(content))
    assert len(load_checkpoint(store).progress.history) == 2


def test_a_full_disk_stops_the_run_and_leaves_the_last_checkpoint_whole(tmp_path, monkeypatch):
    job, store = job_for(tmp_path, images=4, validate_every=4), RunStore(str(tmp_path / "run"))
    train_until(job, store, 1)

    def fill_the_disk(path, content, write=Path.write_bytes):
        write(path, content[:10])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        train(job, store)
    assert len(load_checkpoint(store).progress.history) == 1
    assert not list((tmp_path / "run").glob(".*"))


def test_a_checkpoint_of_a_newer_release_is_refused(tmp_path, monkeypatch):
    store = RunStore(str(tmp_path / "run"))
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "FORMAT_VERSION", checkpoints.FORMAT_VERSION + 1)
        checkpoints.save_checkpoint(store, checkpoints.Checkpoint(loop.Progress(), {}))
    with pytest.raises(UserError, match="newer release"):
        load_checkpoint(store)


def test_a_set_smaller_than_a_batch_is_learnt(tmp_path):
    job, store = job_for(tmp_path, images=6, batch_size=8, epochs=2, validate_every=2), RunStore(str(tmp_path / "run"))
    train(job, store)
    final = load_checkpoint(store)
    assert final.progress.finished and final.tensors["step/updates"] == 2


def test_validation_changes_no_training_state(tmp_path):
    stores = {every: RunStore(str(tmp_path / str(every))) for every in (1, 2)}
    for every, store in stores.items():
        train(job_for(tmp_path, images=4, epochs=2, validate_every=every, keep="last"), store)
    assert_same_state(*stores.values())


def test_a_huge_averaged_weight_survives_validation(tmp_path):
    job = job_for(tmp_path)
    detector = Detector(job.architecture, 2).eval()
    detector.backbone.stem.conv.weight.data[0, 0, 0, 0] = 1e5
    validate(detector, job.val, decode_dataset(job.val, 64, job.cache_folder), job.device)
    assert detector.backbone.stem.conv.weight[0, 0, 0, 0] == 1e5


@pytest.mark.parametrize(("keep", "shipped"), [("best", 2), ("last", 4)])
def test_patience_stops_the_run_and_the_chosen_epoch_is_shipped(keep, shipped, tmp_path, monkeypatch):
    scores, seen = iter([0.1, 0.3, 0.2, 0.2]), []

    def scripted(detector, *_):
        seen.append(detector.backbone.stem.conv.weight.detach().clone())
        return (next(scores),) * 2

    monkeypatch.setattr(loop, "validate", scripted)
    store = RunStore(str(tmp_path / "run"))
    train(job_for(tmp_path, images=4, epochs=10, validate_every=1, patience=2, keep=keep), store)
    final = load_checkpoint(store)
    assert (len(final.progress.history), final.progress.best_epoch, final.progress.finished) == (4, 2, True)
    assert torch.equal(final.part("kept")["backbone.stem.conv.weight"], seen[shipped - 1])


def test_a_run_of_steps_that_are_not_finite_stops_with_the_cause(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "MOST_SKIPPED_IN_A_ROW", 3)
    job = job_for(tmp_path, images=24, recipe="paper")
    job = replace(job, recipe=replace(job.recipe, learning_rate=1e38))
    with pytest.raises(UserError, match=r"not finite for 3 steps.*learning_rate"):
        train(job, RunStore(str(tmp_path / "run")))
