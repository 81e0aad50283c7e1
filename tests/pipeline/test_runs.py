from dataclasses import asdict, replace

import pytest
import torch

from components.errors import UserError
from components.training.checkpoints import Checkpoint, load_checkpoint, save_checkpoint
from components.training.progress import PROGRESS_FILE, EpochRecord, Progress
from models.architecture import NAMED
from pipeline.code_hash import imported_modules
from pipeline.training.runs import Request, open_run
from tests.training_support import recipe_for

REQUEST = Request("yolov8n", NAMED["yolov8n"], recipe_for(), ("red", "green"), "data", batch_follows_hardware=False)


def changed(request=REQUEST, **recipe):
    return replace(request, recipe=replace(request.recipe, **recipe))


def epochs_in(run):
    checkpoint = load_checkpoint(run.store)
    return len(checkpoint.progress.history) if checkpoint else 0


@pytest.fixture
def interrupted(tmp_path):
    run = open_run(str(tmp_path), REQUEST)
    history = [EpochRecord(epoch, 1, 1, 1, 0.1, 0.5, 0.5, 1, 1) for epoch in (1, 2)]
    save_checkpoint(run.store, Checkpoint(Progress(history, best_epoch=2), {"kept/x": torch.ones(1)}))
    return run


def test_the_same_identity_resumes(interrupted, tmp_path):
    again = open_run(str(tmp_path), REQUEST)
    assert (again.key, epochs_in(again), again.passed_over) == (interrupted.key, 2, ())


@pytest.mark.parametrize(
    "other",
    [changed(learning_rate=0.5), replace(REQUEST, data_hash="more"), replace(REQUEST, architecture=NAMED["yolov8s"])],
)
def test_another_identity_starts_afresh_and_says_what_it_passes_over(other, interrupted, tmp_path, caplog):
    run = open_run(str(tmp_path), other)
    assert (epochs_in(run), run.passed_over) == (0, (interrupted.key,))
    assert f"--resume {REQUEST.name}" in caplog.text
    assert epochs_in(open_run(str(tmp_path), REQUEST)) == 2


def test_fresh_starts_over_as_a_new_run(interrupted, tmp_path):
    run = open_run(str(tmp_path), REQUEST, fresh=True)
    assert epochs_in(run) == 0 and run.key != interrupted.key


def test_resume_continues_across_an_edit_and_then_needs_no_flag(interrupted, tmp_path):
    longer = changed(epochs=9, batch_size=8)
    run = open_run(str(tmp_path), longer, resume=REQUEST.name)
    assert (epochs_in(run), run.recipe.epochs, run.recipe.batch_size) == (2, 9, 4)
    assert open_run(str(tmp_path), longer).key == run.key


def test_repeating_a_resume_keeps_what_was_trained_since(interrupted, tmp_path):
    run = open_run(str(tmp_path), changed(epochs=9), resume=REQUEST.name)
    checkpoint = load_checkpoint(run.store)
    checkpoint.progress.add(replace(checkpoint.progress.history[0], epoch=3))
    save_checkpoint(run.store, checkpoint)
    assert epochs_in(open_run(str(tmp_path), changed(epochs=9), resume=REQUEST.name)) == 3


@pytest.mark.parametrize(
    ("other", "name", "cause"),
    [
        (changed(seed=1), "yolov8n-0", "There is no run"),
        (changed(name="paper"), REQUEST.name, "another recipe"),
        (changed(epochs=1), REQUEST.name, "has trained 2 epochs"),
        (replace(REQUEST, data_hash="more"), REQUEST.name, "other images"),
    ],
)
def test_a_resume_that_cannot_work_is_refused(other, name, cause, interrupted, tmp_path):
    with pytest.raises(UserError, match=cause):
        open_run(str(tmp_path), other, resume=name)


def test_a_run_moved_to_other_hardware_keeps_its_batch(tmp_path):
    automatic = replace(REQUEST, batch_follows_hardware=True)
    first, moved = open_run(str(tmp_path), automatic), open_run(str(tmp_path), changed(automatic, batch_size=128))
    assert (moved.key, moved.recipe.batch_size) == (first.key, 4)


def test_only_the_code_that_a_stage_runs_counts_for_it():
    training, splitting = imported_modules("components.training.loop"), imported_modules("pipeline.stages.split")
    assert {"models.sci", "models.loss", "components.training.render"} <= set(training)
    assert not [name for name in training if name.startswith(("pipeline", "components.data.readers"))]
    assert "components.data.duplicates" in splitting and not [name for name in splitting if name.startswith("models")]


def finish(run):
    checkpoint = load_checkpoint(run.store)
    checkpoint.progress.finished = True
    save_checkpoint(run.store, checkpoint)
    run.store.write_json(PROGRESS_FILE, asdict(checkpoint.progress))


@pytest.mark.parametrize("twin", [replace(REQUEST, is_trial=True), replace(REQUEST, model="renamed")])
def test_a_finished_run_serves_every_request_for_the_same_training(twin, interrupted, tmp_path):
    assert epochs_in(open_run(str(tmp_path), twin)) == 0
    finish(interrupted)
    assert load_checkpoint(open_run(str(tmp_path), twin).store).progress.finished
    assert epochs_in(open_run(str(tmp_path), twin, fresh=True)) == 0


def test_trials_pass_over_nothing_and_are_not_passed_over(interrupted, tmp_path):
    trials = [open_run(str(tmp_path), replace(changed(seed=seed), is_trial=True)) for seed in (1, 2)]
    assert [trial.passed_over for trial in trials] == [(), ()]
    assert open_run(str(tmp_path), changed(seed=3)).passed_over == (interrupted.key,)


def test_a_job_that_is_retried_starts_afresh_only_once(interrupted, tmp_path, monkeypatch):
    monkeypatch.setattr("pipeline.training.runs.job_name", lambda: "first")
    run = open_run(str(tmp_path), REQUEST, fresh=True)
    assert interrupted.key != run.key == open_run(str(tmp_path), REQUEST, fresh=True).key
    monkeypatch.setattr("pipeline.training.runs.job_name", lambda: "second")
    assert open_run(str(tmp_path), REQUEST, fresh=True).key != run.key
