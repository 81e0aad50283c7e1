"""Studies, with everything but Ray and MLflow."""

import csv
import json
import re
from dataclasses import replace
from unittest.mock import MagicMock

import pytest

from components.errors import UserError
from components.studies import measuring
from components.studies.catalogue import STUDIES
from components.studies.differences import data_differences, training_differences
from components.studies.outside import write_images
from models.detector import Detector
from pipeline.params import load_params
from pipeline.studies import running
from pipeline.studies.planning import plan_study, study_data
from pipeline.training.plans import open_data
from pipeline.training.site import this_machine
from tests.trial_support import planned, pretend, small_params, small_workspace


@pytest.fixture
def workspace(tmp_path):
    return small_workspace(tmp_path)


def cells_of(workspace, name, *overrides):
    params = load_params(workspace.params, list(overrides))
    return plan_study(workspace, params, STUDIES[name], open_data(workspace, "8:1:1"), 0)


def identities(cells):
    return {cell.trial.plan.request.identity for cell in cells}


@pytest.mark.parametrize("name", STUDIES)
def test_every_row_resolves_to_the_papers_settings(workspace, name):
    study, cells = STUDIES[name], cells_of(workspace, name, "train.recipe=paper", "study.seeds=2", "seed=7")
    labels = [row.label for row in study.rows]
    assert [cell.row for cell in cells] == study.own_rows * 2 and len(set(labels)) == len(labels)
    assert all(
        len(row.printed) == len(study.columns) and (row.against or study.baseline) in labels for row in study.rows
    )
    assert len({(cell.trial, cell.row.condition) for cell in cells}) == len(cells)
    assert {cell.trial.recipe.seed for cell in cells} == {7, 8}
    assert len({cell.trial.plan.request.data_hash for cell in cells}) == 1
    assert training_differences(study, [(row, trial.recipe) for row, trial in cells]) == []


def test_one_run_serves_every_row_table_and_search_that_asks_for_it(workspace):
    ablation = identities(cells_of(workspace, "dark-ablation"))
    assert len(gamma := identities(cells_of(workspace, "dark-gamma"))) == 3 and gamma < ablation
    assert identities(cells_of(workspace, "dark-comparison")) < ablation
    assert len(identities(cells_of(workspace, "dark-psm")) & ablation) == 2 * 3
    study = plan_study(workspace, small_params(workspace), STUDIES["goi-beta"], open_data(workspace, "8:1:1"), 0)
    assert {plan.request.identity for _, plan in planned(workspace, "beta").checked} < identities(study)


def test_each_setting_that_is_not_the_papers_is_named(workspace):
    study, cells = STUDIES["goi-ablation"], cells_of(workspace, "goi-ablation", "train.image_size=320")
    assert training_differences(study, [(row, trial.recipe) for row, trial in cells]) == [
        "image size: 320, not 640",
        "recipe: fast, not paper",
        "epochs: 200, not 400",
        "batch size: 16, not 32",
    ]
    assert data_differences(study, "my-copy", 12, [5890, 737, 736]) == []
    assert data_differences(study, "exdark", 12, [3000, 1800, 2563]) == [
        "split: 3,000 / 1,800 / 2,563 images, not 8:1:1"
    ]
    assert "generated demo data" in data_differences(study, "demo", 4, [384, 48, 48])[0]


def test_a_comparison_makes_its_own_split_and_leaves_the_workspaces(workspace):
    before, params = workspace.split.read_bytes(), small_params(workspace, "split.similarity=1")
    data = study_data(workspace, params, STUDIES["dark-comparison-622"])
    assert [len(part.samples) for part in (data.train, data.val, data.test)] == [12, 4, 4]
    assert workspace.split.read_bytes() == before
    with pytest.raises(UserError, match=r"Set data\.source to darkface"):
        study_data(workspace, params, STUDIES["dark-comparison-faces"])


@pytest.fixture
def study_with(workspace, monkeypatch):
    """Runs a study whose trainings leave the untrained network. Returns its table by row, and what was trained."""

    def study_with(name, *overrides, failing="", **options):
        trained = []

        def run_trials(_workspace, roster, _count, _capacity):
            while trial := roster.start("id"):
                trained.append(trial.label)
                if trial.label != failing:
                    pretend(workspace, trial, [0.1, 0.2], Detector(trial.plan.request.architecture, 2).state_dict())
                roster.end("id", "too big")

        monkeypatch.setattr(running, "run_trials", run_trials)
        running.run(workspace, this_machine(), small_params(workspace, "study.seeds=2", *overrides), name, **options)
        return table_of(workspace, name), trained

    monkeypatch.setattr(running, "Family", MagicMock(**{"return_value.__exit__.return_value": False}))
    return study_with


def table_of(workspace, name):
    lines = (workspace.outputs / "_studies" / name / "table.csv").read_text("utf-8").splitlines()
    return {line["row"]: line for line in csv.DictReader(lines)}


def test_conditions_score_one_model_for_each_seed_on_the_test_split_once(workspace, study_with, monkeypatch):
    scored = []

    def accuracy(_model, test, condition, _folder):
        scored.append([sample.name for sample in test.samples])
        return {"map50": (60 if len(scored) <= 4 else 30) / condition.gamma, "map50_95": 1}

    monkeypatch.setattr(measuring, "accuracy", accuracy)
    table, trained = study_with("dark-gamma")
    assert trained == ["Dark-YOLO, seed 0", "Dark-YOLO, seed 1"] and scored == [["18.png", "19.png"]] * 8
    darkest = table["gamma 2.0"]
    assert [float(darkest[key]) for key in ("map50", "kept", "kept_sd", "map50_paper")] == [22.5, 50, 0, 39.1]
    assert (darkest["verdict"], darkest["init"]) == ("within the noise", "scratch")
    assert study_with("dark-gamma") == (table, []) and len(scored) == 8


def test_a_failed_run_is_left_out_and_tried_again(workspace, study_with):
    with pytest.raises(UserError, match="1 of 3 runs failed"):
        study_with("goi-groups", "study.seeds=1", failing="groups 8, seed 0")
    assert [line["source"] for line in table_of(workspace, "goi-groups").values()] == ["trained", "trained", "failed"]
    assert study_with("goi-groups", "study.seeds=1")[1] == ["groups 8, seed 0"]


def test_an_outside_detector_joins_a_comparison(workspace, study_with, tmp_path):
    running.write_coco(workspace, small_params(workspace), "dark-comparison", tmp_path / "coco")
    test, listed = open_data(workspace, "8:1:1").test, json.loads((tmp_path / "coco/test.json").read_text())["images"]
    written = [(tmp_path / "coco/images" / image["file_name"]).read_bytes() for image in listed]
    assert written == list(map(test.encoded, test.samples))
    for subset in ("val", "test"):
        truth = json.loads((tmp_path / "coco" / f"{subset}.json").read_text())["annotations"]
        (tmp_path / f"{subset}.json").write_text(json.dumps([box | {"score": 1} for box in truth]))
    given = [f"{name}={tmp_path / 'test.json'}" for name in ("yolov5N", "+1|<b>$x$人")]
    table, _ = study_with("dark-comparison", "study.seeds=1", detections=given)
    assert (float(table["YOLOv5n"]["map50"]), table["YOLOv5n"]["map50_paper"]) == (100, "69.0")
    assert (table["'+1|<b>$x$人"]["verdict"], table["SSD"]["source"]) == ("one run: noise unknown", "not run")
    assert float(table["Dark-YOLO"]["gflops"]) == pytest.approx(7.5, abs=0.06)
    assert r"+1\|\<b\>\$x\$人" in (workspace.outputs / "_studies/dark-comparison/table.md").read_text("utf-8")
    for wrong, cause in ((f"x={tmp_path}/val.json", "is not in the truth"), ("YOLOv8n=a", "trains YOLOv8n itself")):
        with pytest.raises(UserError, match=re.escape(cause)):
            study_with("dark-comparison", detections=[wrong])


def test_no_image_is_written_outside_the_folder(workspace, tmp_path):
    test = open_data(workspace, "8:1:1").test
    with pytest.raises(UserError, match="would lie outside"):
        write_images(replace(test, samples=(replace(test.samples[0], name="a/../../b.png"),)), tmp_path / "images")


def test_image_quality_trains_no_detector_and_says_what_it_compared(workspace, study_with, capsys):
    table, trained = study_with("dark-quality")
    assert trained == [] and "darkened here by gamma 2" in capsys.readouterr().out
    # Pure colours and black are the same under any gamma.
    assert float(table["No enhancer"]["ssim"]) == 1 and float(table["Zero-DCE++"]["psnr"]) > 0
    assert (table["SCI"]["runs"], table["SCI"]["psnr_paper"]) == ("2", "24.51")
