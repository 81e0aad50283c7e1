"""The built wheel, installed away from the checkout and used as a newcomer would."""

import json
import os
import shutil
import site
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
from mlflow import MlflowClient

from components.data.demo import generate_demo
from pipeline.code_hash import PACKAGES
from tests.workspaces import TINY, run, set_params

pytestmark = pytest.mark.cluster
CHECKOUT = Path(__file__).parents[2]
WORKSPACE_FILES = ("dvc.yaml", "params.yaml", "tune/dvc.yaml")
UV = (sys.executable, "-m", "uv")


def code_in(root):
    files = (path for package in PACKAGES for path in (root / package).rglob("*") if path.is_file())
    return {path.relative_to(root).as_posix() for path in files if path.suffix in (".py", ".html", ".css")}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(CHECKOUT, sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder)
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """A new environment with the wheel, and this one's dependencies."""
    root = tmp_path_factory.mktemp("installed") / "new env"
    venv.create(root, symlinks=True)
    run(root, *UV, "pip", "install", "--offline", "--no-deps", "--python", root / "bin" / "python", wheel)
    # Python follows no .pth file in a folder that is added this way, and so none to an editable checkout.
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": root}))
    (packages / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    return root


def run_installed(installed, folder, *command):
    return run(folder, *command, PATH=f"{installed / 'bin'}{os.pathsep}{os.environ['PATH']}", PYTHONPATH="")


@pytest.fixture(scope="module")
def workspace(installed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("newcomer") / "night work"
    run_installed(installed, folder.parent, "lowlight", "init", folder)
    generate_demo(folder / "scenes", 0, count=24)
    set_params(folder, TINY | {"models": ["goi-yolo"], "train.epochs": 1})
    run_installed(installed, folder, "python", "-m", "dvc", "repro")
    return folder


def test_the_wheel_holds_the_code_and_the_templates_and_nothing_else(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = {name for name in archive.namelist() if ".dist-info/" not in name}
        assert names == code_in(CHECKOUT) | {f"pipeline/template/{name}" for name in WORKSPACE_FILES}
        assert {"components/report/templates/page.html", "components/report/templates/style.css"} <= names
        for name in WORKSPACE_FILES:
            assert archive.read(f"pipeline/template/{name}") == (CHECKOUT / name).read_bytes()


def test_the_new_environment_imports_the_wheel_and_cannot_see_the_checkout(installed):
    script = f"import json, sys; print(json.dumps([sys.path, [__import__(name).__file__ for name in {PACKAGES}]]))"
    search_path, files = json.loads(run_installed(installed, installed, "python", "-c", script))
    assert all(Path(file).is_relative_to(installed) for file in files)
    assert CHECKOUT.resolve() not in {(installed / entry).resolve() for entry in search_path}


def test_init_and_repro_end_with_a_registered_model_and_a_report(workspace):
    assert (workspace / "tune" / "dvc.yaml").is_file()
    assert 0 <= json.loads((workspace / "outputs/goi-yolo/metrics.json").read_text())["test"]["map50"] <= 1
    assert json.loads((workspace / ".lowlight/registered.json").read_text())["versions"] == {"goi-yolo": 1}
    assert "goi-yolo" in (workspace / "outputs/report.html").read_text("utf-8")


def test_a_job_that_an_installed_copy_packs_has_all_the_code(installed, workspace, tmp_path):
    run_installed(installed, workspace, "python", "-m", "dvc", "remote", "add", "--default", "storage", tmp_path)
    run_installed(installed, workspace, "lowlight", "pack", "--set", f"cluster.storage={tmp_path.as_uri()}/shared")
    (packed,) = tmp_path.rglob("*.zip")
    with zipfile.ZipFile(packed) as archive:
        names = {name.removeprefix("workspace/") for name in archive.namelist()}
    assert code_in(CHECKOUT) | {"params.yaml", "dvc.yaml", "dvc.lock", ".dvc/config"} <= names


def test_repro_fills_a_deleted_store_again_without_training(installed, workspace, tmp_path):
    copy = shutil.copytree(workspace, tmp_path / "copy")
    (copy / "mlflow.db").unlink()
    assert "already trained" in run_installed(installed, copy, "python", "-m", "dvc", "repro", "register")
    (version,) = MlflowClient(f"sqlite:///{copy / 'mlflow.db'}").search_model_versions()
    assert version.run_id == json.loads((copy / "outputs/goi-yolo/run.json").read_text())["run_id"]
