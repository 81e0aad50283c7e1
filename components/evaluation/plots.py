"""An evaluation's results as PNG plots."""

from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from components.evaluation.metric_names import METRIC_NAMES
from components.evaluation.operating_point import RATES
from components.evaluation.slices import largest
from components.evaluation.tables import slice_groups
from components.serving.fonts import plain_text, shortened

Results = dict[str, Any]

_MOST_SLICES, _MOST_GROUPS = 20, 8
_STYLE: dict[Any, Any] = {
    "figure.constrained_layout.use": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 11,
    "legend.frameon": False,
    "font.size": 9,
    "grid.alpha": 0.3,
}


def _shown_labels(results: Results) -> list[int]:
    numbered = [part | {"label": label} for label, part in enumerate(results["test"]["classes"])]
    return [part["label"] for part in largest(numbered, _MOST_SLICES)]


def _precision_recall(results: Results) -> Figure:
    test, figure = results["test"], Figure((7.5, 4.8))
    curves, axes, labels = test["precision_recall"], figure.subplots(), _shown_labels(results)
    axes.set_prop_cycle(color=[matplotlib.colormaps["tab20"](2 * step % 20 + step // 10) for step in range(20)])
    lines = [axes.plot(curves["recall"], curves["classes"][label], linewidth=1)[0] for label in labels]
    lines += axes.plot(curves["recall"], curves["mean"], color="black", linewidth=2.5)
    parts = [test["classes"][label] for label in labels] + [test | {"name": "all classes"}]
    names = [f"{part['map50']:.3f}  {shortened(part['name'])}" for part in parts]
    figure.legend(lines, names, title="AP50", loc="outside right upper", alignment="left")
    axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1), ylim=(0, 1.02))
    axes.set_title(f"{results['model']}: precision and recall on test, IoU 0.5")
    axes.grid()
    return figure


def _confidence(results: Results) -> Figure:
    curves, figure = results["val"]["confidence_curve"], Figure((6.4, 4.2))
    axes = figure.subplots()
    for rate in RATES:
        axes.plot(curves["confidence"], curves[rate], label="F1" if rate == "f1" else rate)
    axes.axvline(results["confidence"], color="black", linestyle=":", label=f"chosen: {results['confidence']:g}")
    axes.set(xlabel="confidence", xlim=(0, 1), ylim=(0, 1.02), title=f"{results['model']}: confidence on validation")
    axes.grid()
    axes.legend()
    return figure


def _confusion(results: Results) -> Figure:
    whole, labels = np.array(results["test"]["confusion"]), _shown_labels(results)
    if len(results["classes"]) <= _MOST_SLICES:
        labels = list(range(len(results["classes"])))
    chosen = np.ix_([*labels, -1], [*labels, -1])
    shares = (whole / np.maximum(whole.sum(1, keepdims=True), 1))[chosen]
    names = [shortened(results["classes"][label]) for label in labels]
    side = max(2.2 + 0.38 * len(shares), 5)
    figure = Figure((side + 0.8, side))
    axes = figure.subplots()
    figure.colorbar(axes.imshow(shares, cmap="Blues", vmin=0, vmax=1), label="share of the row", shrink=0.7)
    for (row, column), count in np.ndenumerate(whole[chosen]):
        if count:
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, str(count), ha="center", va="center", size=8, color=colour, in_layout=False)
    axes.set_xticks(range(len(shares)), [*names, "(missed)"], rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(shares)), [*names, "(background)"])
    axes.set(xlabel="detected", ylabel="true", title=f"{results['model']}: test, confidence {results['confidence']:g}")
    return figure


def _slices(results: Results) -> Figure:
    groups = [(by, largest(group, _MOST_SLICES)) for by, group in slice_groups(results["test"])[:_MOST_GROUPS]]
    rows = [len(group) for _, group in groups]
    figure = Figure((7.5, 0.8 + 0.5 * len(rows) + 0.24 * sum(rows)))
    panels = figure.subplots(len(groups), sharex=True, height_ratios=rows)
    for axes, (by, group) in zip(panels, groups, strict=True):
        for (key, name), height in zip(METRIC_NAMES.items(), (0.8, 0.35), strict=True):
            bars = axes.barh(range(len(group)), [part[key] for part in group], height, label=name)
            if key == "map50":
                axes.bar_label(bars, fmt="%.3f", padding=3, size=8)
        axes.set_yticks(range(len(group)), [f"{shortened(part['name'])} ({part['objects']:,})" for part in group])
        axes.set_ylim(len(group) - 0.4, -0.6)
        axes.set_title(shortened(by), loc="left")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    figure.suptitle(f"{results['model']}: test results, with the number of objects")
    return figure


def _conditions(results: Results) -> Figure:
    figure = Figure((8, 3.6))
    panels = figure.subplots(1, 2, sharey=True)
    for axes, (kind, points) in zip(panels, results["conditions"].items(), strict=True):
        values = [point["value"] for point in points]
        for key, name in METRIC_NAMES.items():
            axes.plot(values, [point[key] for point in points], "o-", label=name)
        axes.set(xlabel=f"{kind} ({'higher' if kind == 'gamma' else 'lower'} is darker)", xticks=values)
        axes.grid()
    panels[0].set_ylim(0, max(1.15 * panels[0].dataLim.ymax, 0.01))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    figure.suptitle(f"{results['model']}: test results under each lighting condition")
    return figure


def write_plots(folder: Path, results: Results) -> None:
    names = [results["model"], *results["classes"]]
    names += [name for by, group in slice_groups(results["test"]) for name in (by, *(part["name"] for part in group))]
    with matplotlib.rc_context(_STYLE), plain_text(names):
        for plot in (_precision_recall, _confidence, _confusion, _slices, _conditions):
            plot(results).savefig(folder / f"{plot.__name__.lstrip('_')}.png", dpi=120)
