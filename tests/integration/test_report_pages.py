"""What a user opens after `dvc repro`: the report, MLflow's comparison page, and DVC's metrics and plots."""

import json
import re
import shutil

import pytest

from pipeline.workspace import Workspace
from tests.browser import chromium, comparison_address, mlflow_server, new_page, trained_runs
from tests.workspaces import run, set_params

pytestmark = pytest.mark.cluster

MODELS = ("dark-yolo", "goi-yolo")


@pytest.fixture(scope="module")
def workspace(finished_workspace):
    return Workspace(finished_workspace)


@pytest.fixture(scope="module")
def browser(missing):
    with chromium(shutil.which("chromium") or missing("install chromium")) as browser:
        yield browser


def metrics_of(workspace, name):
    return json.loads(workspace.model(name).metrics.read_bytes())


def compared_metric(page, runs, name):
    """MLflow draws only the rows in view, as a grid of sorted names beside a grid of values."""
    logged = sorted({metric["key"] for run in runs for metric in run["data"]["metrics"]})
    names, values = page.get_by_role("grid").first, page.get_by_role("grid").last
    values.scroll_into_view_if_needed()
    offset = values.evaluate("grid => grid.scrollHeight") * logged.index(name) / len(logged)
    for step in range(100):  # the names follow one scroll event behind
        values.evaluate("(grid, offset) => grid.scrollTop = offset", offset + step % 2)
        page.wait_for_timeout(200)
        if step and names.get_by_text(name, exact=True).count():
            break
    top = names.get_by_text(name, exact=True).evaluate("link => link.parentElement.style.top")
    return [float(cell) for cell in values.locator(f'div[style*=" top: {top};"]').all_inner_texts()]


def test_the_report_opens_alone_and_offline(workspace, browser, tmp_path):
    alone = shutil.copyfile(workspace.outputs / "report.html", tmp_path / "mailed.html")
    page, _ = new_page(browser, offline=True)
    asked, complaints = [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))  # bad SVG and blocked fetches end up here
    page.goto(alone.as_uri())

    for name in MODELS:
        scores = page.locator("#accuracy tr", has_text=name).locator("b").all_inner_texts()
        stored = metrics_of(workspace, name)
        assert scores == [f"{100 * stored[part][key]:.1f}" for part in ("val", "test") for key in ("map50", "map50_95")]
    for link in page.locator("nav a").all():
        assert page.locator(link.get_attribute("href")).locator("table, figure").first.is_visible()
    assert page.locator("nav a").count() == 9
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) >= 4 and all(widths)

    row = page.locator(".slices tbody tr").first
    for figure, label in (("map50", "mAP50"), ("recall", "Recall")):
        page.get_by_label(label, exact=True).check()
        assert row.locator(".bar:visible").count() == row.locator(f".{figure}:visible").count() == len(MODELS)
    panel = page.locator("#misses figure").first
    dark = panel.screenshot()
    page.get_by_label("Brighten").check()
    assert panel.screenshot() != dark

    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert [url for url in asked if not url.startswith("data:")] == [alone.as_uri()]
    assert not complaints


def test_mlflow_compares_the_runs_and_shows_the_report(workspace, browser, tmp_path):
    with mlflow_server(workspace, tmp_path / "server.log") as address:
        runs = trained_runs(address, workspace)
        page, _ = new_page(browser, viewport={"width": 1400, "height": 1900})
        page.goto(re.search(r"Open (\S+)", (tmp_path / "server.log").read_text())[1])
        for listed in runs:
            page.get_by_text(listed["info"]["run_name"]).first.wait_for()
        page.close()

        page, _ = new_page(browser, viewport={"width": 1400, "height": 1900})
        page.goto(comparison_address(address, runs))

        def row(heading):
            found = page.locator("tr", has=page.get_by_text(heading, exact=True)).last
            found.wait_for()
            return [cell.strip() for cell in found.locator("td").all_inner_texts()]

        assert row("model") == list(MODELS)
        # The plot has an axis for one metric alone.
        page.locator(".parcoords .axis-title", has_text="accuracy/val_map50_95").wait_for(state="attached")
        assert [name.split()[0] for name in row("Run Name:")] == list(MODELS)
        for part, key in (("cost", "size_mb"), ("cost", "latency_ms"), ("test", "map50_95")):
            stored = [metrics_of(workspace, name)[part][key] for name in MODELS]
            assert compared_metric(page, runs, f"{part}/{key}") == pytest.approx(stored, rel=0.01, abs=0.001)

        info = runs[0]["info"]
        page.goto(f"{address}/#/experiments/{info['experiment_id']}/runs/{info['run_id']}/artifacts/report.html")
        assert page.frame_locator("iframe").locator("h1").inner_text().startswith("2 detectors on")
        page.close()


def test_dvc_plots_every_model_and_diffs_the_metrics(workspace, tmp_path):
    shown = json.loads(run(workspace.root, "dvc", "plots", "show", "--json", "--out", tmp_path / "plots"))
    assert not shown.get("errors")

    def points(plot):
        return shown["data"][plot][0]["content"]["data"]["values"]

    latencies = {point["model"]: float(point["latency_ms"]) for point in points("Latency")}
    assert latencies == {name: metrics_of(workspace, name)["cost"]["latency_ms"] for name in MODELS}
    for name in MODELS:
        assert len(points(f"outputs/_plots/precision_recall/{name}.csv")) == 101
        assert [float(point["gamma"]) for point in points(f"outputs/_plots/gamma/{name}.csv")] == [0.5, 1, 1.5, 2]

    copy = Workspace(shutil.copytree(workspace.root, tmp_path / "copy", symlinks=True))
    run(copy.root, "git", "add", "--all")
    run(
        copy.root,
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.org",
        "commit",
        "--allow-empty",
        "-mRun",
    )
    before = metrics_of(copy, "goi-yolo")
    copy.model("goi-yolo").metrics.write_text(json.dumps(before | {"confidence": 2}))
    changes = json.loads(run(copy.root, "dvc", "metrics", "diff", "--json"))
    assert changes["outputs/goi-yolo/metrics.json"]["confidence"]["old"] == before["confidence"]
    assert list(changes) == ["outputs/goi-yolo/metrics.json"]


def test_dvc_writes_the_report_again_only_when_it_would_differ(workspace, tmp_path):
    copy = shutil.copytree(workspace.root, tmp_path / "copy", symlinks=True)
    assert json.loads(run(copy, "dvc", "status", "report", "--json")) == {}
    with Workspace(copy).model("goi-yolo").history.open("a") as history:
        history.write("\n")
    run(copy, "dvc", "repro", "--single-item", "stamp@goi-yolo")
    set_params(copy, {"models": ["goi-yolo"]})
    ((change,),) = json.loads(run(copy, "dvc", "status", "report", "--json")).values()
    assert change["changed deps"] == {".lowlight/evaluated": "modified", "params.yaml": {"models": "modified"}}
