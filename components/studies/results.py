"""A study's figures, and its table as Markdown and CSV."""

import statistics
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from components.files import write_text
from components.studies.formats import markdown_table, markdown_text, write_csv
from components.studies.noise import Difference, difference, spread
from components.studies.study import COLUMNS, Row, Study

FORMAT_VERSION = 1
_COLUMN_NOTES = {
    "parameters": "Parameters are of the fused network, without the enhancer.",
    "gflops": "GFLOPs are of the fused network at 640 px, without the enhancer.",
    "size_mb": "Our weights take 4 bytes each; the paper's sizes fit 2.",
}


@dataclass
class RowResult:
    row: Row
    runs: list[dict[str, Any]] = field(default_factory=list)  # each seed's figures, by column
    source: str = "not run"

    def values(self, column: str) -> list[float]:
        return [run[column] for run in self.runs if run.get(column) is not None]

    def mean(self, column: str) -> float | None:
        return statistics.fmean(values) if (values := self.values(column)) else None


@dataclass
class Results:
    study: Study
    rows: list[RowResult]
    setting: str  # one sentence on the data and the training
    differences: list[str]  # from the paper's settings
    notes: list[str]

    def printed(self, result: RowResult, column: str) -> float | None:
        return dict(zip(self.study.columns, result.row.printed, strict=False)).get(column)

    def reference(self, result: RowResult) -> RowResult:
        return next(each for each in self.rows if each.row.label == (result.row.against or self.study.baseline))

    def gain(self, result: RowResult) -> Difference | None:
        reference, column = self.reference(result), self.study.columns[0]
        if reference is result or not result.values(column) or not reference.values(column):
            return None
        trainings = [[run.get("run") for run in each.runs] for each in (result, reference)]
        same_models = all(trainings[0]) and trainings[0] == trainings[1]
        return difference(result.values(column), reference.values(column), paired=same_models)

    def printed_gain(self, result: RowResult) -> float | None:
        reference = self.reference(result)
        own, theirs = (self.printed(each, self.study.columns[0]) for each in (result, reference))
        return None if own is None or theirs is None or reference is result else own - theirs


def _figure(results: Results, result: RowResult, column: str) -> list[str]:
    """Ours, and the paper's."""
    digits, mean, printed = COLUMNS[column].digits, result.mean(column), results.printed(result, column)
    deviation = spread(result.values(column)) if COLUMNS[column].is_measured else None
    ours = "" if mean is None else f"{mean:.{digits}f}" + ("" if deviation is None else f" ± {deviation:.{digits}f}")
    return [ours, "" if printed is None else f"{printed:.{digits}f}"]


def _gain_table(results: Results) -> list[str]:
    column, lines = COLUMNS[results.study.columns[0]], []
    for result in results.rows:
        if gain := results.gain(result):
            margin = "" if gain.margin is None else f" ± {gain.margin:.{column.digits}f}"
            printed = results.printed_gain(result)
            cells = [
                f"{gain.value:+z.{column.digits}f}{margin}",
                "" if printed is None else f"{printed:+.{column.digits}f}",
            ]
            lines.append([result.row.label, results.reference(result).row.label, *cells, gain.verdict])
    if not lines:
        return []
    heading = f"Differences in {column.title}, ± half of the 95% interval over seeds:"
    return [heading, markdown_table(["Row", "Against", "Ours", "Paper", "Verdict"], lines)]


def _bullets(lines: list[str]) -> str:
    return "\n".join(f"- {markdown_text(line)}" for line in lines)


def markdown(results: Results) -> str:
    study = results.study
    header = ["Row", "Runs", *(title for column in study.columns for title in (COLUMNS[column].title, "Paper"))]
    lines = [
        [
            result.row.label,
            f"{len(result.runs)}{', outside' if result.source == 'outside' else ''}" if result.runs else result.source,
            *(cell for column in study.columns for cell in _figure(results, result, column)),
        ]
        for result in results.rows
    ]
    parts = [f"# {study.title} ({study.paper.name}, Table {study.table})", markdown_text(results.setting)]
    if results.differences:
        parts += [
            "**Settings differ from the paper's**, so its figures are only a guide:",
            _bullets(results.differences),
        ]
    else:
        parts += ["The settings are the paper's, as far as it states them."]
    notes = [
        "Ours are the mean ± the standard deviation of runs. The paper gives one run, on an unpublished split.",
        *results.notes,
        *study.notes,
        *(_COLUMN_NOTES[column] for column in study.columns if column in _COLUMN_NOTES),
    ]
    return "\n\n".join([*parts, markdown_table(header, lines), *_gain_table(results), _bullets(notes)]) + "\n"


def _summary(results: Results, result: RowResult) -> dict[str, Any]:
    line: dict[str, Any] = {"row": result.row.label, "source": result.source, "runs": len(result.runs)}
    for column in results.study.columns:
        line[column] = result.mean(column)
        if COLUMNS[column].is_measured:
            line[f"{column}_sd"] = spread(result.values(column))
        line[f"{column}_paper"] = results.printed(result, column)
    gain = results.gain(result)
    return line | {
        "against": gain and results.reference(result).row.label,
        "gain": gain and gain.value,
        "gain_margin": gain and gain.margin,
        "gain_paper": results.printed_gain(result),
        "verdict": gain and gain.verdict,
        "init": " or ".join(dict.fromkeys(run["init"] for run in result.runs if "init" in run)),
        "differs_from_paper": "; ".join(results.differences) if result.runs else "",
        "format_version": FORMAT_VERSION,
    }


def write_tables(folder: Path, results: Results) -> None:
    write_text(folder / "table.md", markdown(results))
    write_csv(folder / "table.csv", [_summary(results, result) for result in results.rows])
    write_csv(folder / "runs.csv", [{"row": each.row.label, **run} for each in results.rows for run in each.runs])
