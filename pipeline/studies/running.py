"""`lowlight study`: trains what a table still lacks, scores it, and writes the table."""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path

from components.data.dataset import SUBSETS
from components.data.shards import open_shards
from components.errors import UserError
from components.files import replacing_folder, write_json
from components.hardware import keep_freed_memory
from components.studies.catalogue import STUDIES
from components.studies.differences import data_differences, training_differences
from components.studies.image_quality import DARKENING, paired_files
from components.studies.outside import score_outsiders, subset_as_coco, write_images
from components.studies.plot import write_plot
from components.studies.results import Results, RowResult, markdown, write_tables
from components.studies.study import COLUMNS, Row, Study
from pipeline.params import Params
from pipeline.studies.names import find_study
from pipeline.studies.planning import Cell, plan_study, study_data
from pipeline.studies.scoring import score_detectors, score_enhancers
from pipeline.tracking import metric_name
from pipeline.training.leases import sole_driver
from pipeline.training.plans import SplitData
from pipeline.training.site import Site
from pipeline.tuning.capacity import share
from pipeline.tuning.family import Family
from pipeline.tuning.roster import Roster
from pipeline.tuning.running import run_trials
from pipeline.workspace import Workspace

log = logging.getLogger(__name__)


def write_coco(workspace: Workspace, params: Params, name: str, folder: Path) -> None:
    data, whole = study_data(workspace, params, find_study(name)), open_shards(workspace.shards)
    for subset in SUBSETS:
        write_json(folder / f"{subset}.json", subset_as_coco(whole, getattr(data, subset)), indent=None)
    write_images(whole, folder / "images")
    print(f"Wrote train.json, val.json, test.json and images/ to {folder}. Detections must use the ids of test.json.")


def _differences(study: Study, data: SplitData, cells: list[Cell]) -> list[str]:
    counts = [len(getattr(data, subset).samples) for subset in SUBSETS]
    found = data_differences(study, data.train.name, len(data.train.classes), counts)
    if study.kind == "enhancers":
        found.append("references: ExDark has none, and the paper does not say what it compared with")
    return found + training_differences(study, [(row, trial.recipe) for row, trial in cells])


def _setting(study: Study, data: SplitData, cells: list[Cell], pairs: Path | None) -> str:
    recipe, seeds = cells[0].trial.recipe, sorted({trial.recipe.seed for _, trial in cells})
    name = "generated demo data" if data.train.name == "demo" else data.train.name
    origin = f"from {recipe.init or 'scratch'}, seeds {', '.join(map(str, seeds))}"
    if study.kind != "enhancers":
        return (
            f"Scored on the {len(data.test.samples):,} test images of {name}, in percent. Trained on "
            f"{len(data.train.samples):,} images: {recipe.name} recipe, {recipe.epochs} epochs, "
            f"{recipe.image_size} px, {origin}."
        )
    darkened = (
        f"the brightest quarter of the test images, darkened here by gamma {DARKENING.gamma:g}. The originals are the "
        "references; they are dark too, so an enhancer loses marks for going brighter than they are"
    )
    scored_on = f"the real pairs in {pairs}" if pairs else darkened
    return f"Enhancers fitted on the training images of {name}, {origin}. Scored on {scored_on}."


def _rows(workspace: Workspace, study: Study, data: SplitData, detections: Sequence[str]) -> dict[str, RowResult]:
    rows = {row.label: RowResult(row) for row in study.rows}
    if detections:
        if study.kind != "comparison":
            names = ", ".join(name for name, each in STUDIES.items() if each.kind == "comparison")
            raise UserError(f"--detections is for the comparisons: {names}.")
        for label, runs in score_outsiders(study, detections, open_shards(workspace.shards), data.test).items():
            rows[label] = RowResult(rows[label].row if label in rows else Row(label, None, ()), runs, "outside")
    return rows


def run(
    workspace: Workspace,
    site: Site,
    params: Params,
    name: str,
    detections: Sequence[str] = (),
    pairs: Path | None = None,
) -> None:
    study = find_study(name)
    if pairs and study.kind != "enhancers":
        raise UserError("--pairs is for dark-quality.")
    files = paired_files(pairs) if pairs else None
    capacity = share(site, params.tune, params.train.workers)
    data = study_data(workspace, params, study)
    rows, cells = (
        _rows(workspace, study, data, detections),
        plan_study(workspace, params, study, data, capacity.gpus_of_a_trial),
    )
    trials = list(dict.fromkeys(trial for _, trial in cells))
    log.info("%s: %d runs for %d rows, %d at once", study.name, len(trials), len(study.own_rows), capacity.at_once)
    if differences := _differences(study, data, cells):
        log.info("Settings differ from the paper's (%s)", "; ".join(differences))

    key = hashlib.sha256(repr([study.name, *(trial.plan.request.identity for trial in trials)]).encode()).hexdigest()
    values = {"study": study.name, "paper": study.paper.name, "table": study.table, "seeds": params.study.seeds}
    folder, notes = workspace.outputs / "_studies" / study.name, []
    keep_freed_memory()
    with (
        sole_driver(workspace, "_trials", "running a search or a study"),
        Family(workspace, data.train.name, f"study {study.name}", key[:12], capacity, values) as family,
    ):
        if study.kind == "enhancers":
            score_enhancers(workspace, cells, rows, files)
        else:
            roster = Roster(iter(trials), workspace.runs, family.update, capacity.site.wait_seconds)
            run_trials(workspace, roster, len(trials), capacity)
            notes = score_detectors(workspace, study, cells, rows, params.evaluate.timed_images)
        if detections:
            notes.append("Outside rows are scored from the files given. How they were trained is not known here.")
        results = Results(
            study, list(rows.values()), _setting(study, data, cells, pairs), _differences(study, data, cells), notes
        )
        failed = [trial for trial in trials if trial.state == "failed"]
        if len(failed) < len(trials):
            with replacing_folder(folder) as scratch:
                write_tables(scratch, results)
                write_plot(scratch / "plot.png", results)
            print(markdown(results))
            print(f"The table, as Markdown and CSV, and its plot are in {folder.relative_to(workspace.root)}.")
        if failed:
            raise UserError(
                f"{len(failed)} of {len(trials)} runs failed; the same command tries them again. "
                f"{failed[0].label}: {failed[0].error}"
            )
        means = {
            f"{column}/{metric_name(result.row.label)[:200]}": mean
            for result in results.rows
            for column in study.columns
            if COLUMNS[column].is_measured and (mean := result.mean(column)) is not None
        }
        family.finish(folder, means)
