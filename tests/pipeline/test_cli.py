import json
import shutil
import sys
from pathlib import Path

import pytest

from pipeline import tracking
from tests.workspaces import run

CHECKOUT = Path(__file__).parents[2]


def test_help_imports_nothing_heavy(tmp_path):
    imported = run(tmp_path, sys.executable, "-X", "importtime", "-m", "pipeline", "--help")
    assert "train" in imported
    assert not {"torch", "numpy", "ray", "mlflow", "pydantic"} & set(imported.split())


@pytest.mark.skipif(sys.platform != "linux", reason="GNU OpenMP is PyTorch's on Linux only")
def test_pytorchs_threads_do_not_spin_for_long(tmp_path, monkeypatch):
    monkeypatch.delenv("GOMP_SPINCOUNT")
    monkeypatch.setenv("OMP_DISPLAY_ENV", "verbose")
    assert "GOMP_SPINCOUNT = '3000'" in run(tmp_path, "lowlight", "summary", "yolov8n")


def test_help_cuts_no_summary_short(tmp_path):
    assert "..." not in run(tmp_path, "lowlight", "--help").partition("Commands:")[2]


def test_summary_needs_no_workspace(tmp_path):
    summary = json.loads(run(tmp_path, "lowlight", "summary", "Dark-YOLO", "--json"))
    assert (summary["parameters"], summary["enhancer_parameters"]) == (2_743_323, 252)
    assert summary["gflops"] == pytest.approx(7.46, abs=0.005)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["train", "--set", "train.epoch=1"], "Did you mean epochs?"),
        (["train", "--set", "train.image_size=100"], "multiple of 32"),
        (["download", "--set", "data.source=nowhere"], "nowhere"),
        (["split"], "lowlight download"),
        (["init", "."], "already exists"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(arguments, cause, tmp_path):
    shutil.copy(CHECKOUT / "params.yaml", tmp_path)
    [line] = run(tmp_path, "lowlight", *arguments, status=2).splitlines()
    assert line.startswith("Error: ") and cause in line


def test_any_class_name_makes_a_distinct_metric_name_that_mlflow_takes():
    from mlflow.utils.validation import _validate_metric_name

    names = [tracking.metric_name(text) for text in ("cup (small)", "cup [small]", "人", "=1+1", "..", "a/b")]
    assert len(set(names)) == len(names)
    for name in names:
        _validate_metric_name(f"class/{name}")
