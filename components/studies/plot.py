"""A study as a picture: each row's runs, their mean and spread, and the paper's figure."""

import textwrap
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from components.serving.fonts import plain_text
from components.studies.noise import spread
from components.studies.results import Results
from components.studies.study import COLUMNS


def _panel(axes: Axes, results: Results, column: str) -> None:
    for height, result in enumerate(results.rows):
        if (mean := result.mean(column)) is not None:
            values = result.values(column)
            axes.errorbar(mean, height, xerr=spread(values), fmt="o", color="C0", capsize=3, label="ours: mean ± SD")
            axes.plot(values, [height + 0.22] * len(values), "|", color="C0", alpha=0.6, label="each run")
        if (printed := results.printed(result, column)) is not None:
            axes.plot(printed, height, "D", color="C1", markerfacecolor="none", label="paper")
    axes.set_xlabel(COLUMNS[column].title)
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)


def write_plot(path: Path, results: Results) -> None:
    study, labels = results.study, [f"{result.row.label:.40}" for result in results.rows]
    columns = [column for column in study.columns if COLUMNS[column].is_measured]
    caption = results.setting
    if results.differences:
        caption += f" Settings differ from the paper's ({'; '.join(results.differences)})."
    with matplotlib.rc_context({"font.size": 9}), plain_text([*labels, caption]):
        figure = Figure((9.5, 2.2 + 0.34 * len(labels)), layout="constrained")
        panels = figure.subplots(1, len(columns), sharey=True, squeeze=False)[0]
        for axes, column in zip(panels, columns, strict=True):
            _panel(axes, results, column)
        panels[0].set_yticks(range(len(labels)), labels)
        panels[0].set_ylim(len(labels) - 0.4, -0.6)
        handles, names = panels[0].get_legend_handles_labels()
        distinct = dict(zip(names, handles, strict=True))
        panels[-1].legend(distinct.values(), distinct, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
        figure.suptitle(f"{study.title} ({study.paper.name}, Table {study.table})", fontsize=11)
        figure.supxlabel(textwrap.fill(caption, 150), fontsize=8)
        figure.savefig(path, dpi=120)
