"""How much the train stage moves to and from a run's storage."""

from collections import Counter

import pytest

from components.training.store import RunStore
from pipeline.stages import augment, train
from pipeline.training.site import this_machine
from tests.trial_support import small_params, small_workspace


class Interrupted(Exception):
    pass


def test_weights_go_up_once_and_a_finished_checkpoint_comes_down_once(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "")  # MLflow sets it, which must not outlast the test
    workspace, moved = small_workspace(tmp_path), Counter()
    augment.run(workspace, small_params(workspace))

    def counted(method):
        def count(store, name, *content):
            moved[method.__name__, name.partition("-")[0]] += 1
            return method(store, name, *content)

        return count

    def interrupt(*_):
        raise Interrupted

    def run(*overrides):
        params = small_params(workspace, "train.epochs=1", *overrides)
        train.run(workspace, this_machine(), params, ("yolov8n",), in_process=True)

    run()
    for method in (RunStore.read, RunStore.write):
        monkeypatch.setattr(RunStore, method.__name__, counted(method))
    run()
    assert moved["read", "epoch"] == 1

    workspace.model("yolov8n").weights.rename(tmp_path / "start.safetensors")
    monkeypatch.setattr(train, "work", interrupt)
    for _ in range(2):
        with pytest.raises(Interrupted):
            run("train.init=start.safetensors")
    assert moved["write", "init.safetensors"] == 1
