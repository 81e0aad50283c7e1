"""The data report's two pictures."""

from itertools import zip_longest
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter, StrMethodFormatter
from numpy.typing import NDArray

from components.data.dataset import Dataset, Sample
from components.files import replacing
from components.serving.drawing import draw_boxes, draw_caption
from components.serving.fonts import plain_text, shortened
from components.serving.runtime import resize_to_fit

_BARS = 30
_COLOUR = "#3b6ea5"
_TILE, _COLUMNS, _TILES, _GAP = 320, 5, 20, 4
_CAPTIONED_BOXES = 12  # more captions would hide the picture


def _overview(
    title: str, boxes_by_class: dict[str, int], sides: NDArray[np.float64], brightness: NDArray[np.float64]
) -> Figure:
    ranked = sorted(boxes_by_class.items(), key=lambda item: -item[1])[:_BARS]
    figure = Figure(figsize=(13, max(4, 1.2 + 0.22 * len(ranked))), layout="constrained")
    figure.suptitle(shortened(title, 140))
    classes, sizes, light = figure.subplots(1, 3)

    bars = classes.barh(range(len(ranked)), [count for _, count in ranked], color=_COLOUR)
    classes.bar_label(bars, fmt="{:,.0f}", padding=2, fontsize=8)
    classes.set_yticks(range(len(ranked)), [shortened(name, 24) for name, _ in ranked])
    classes.invert_yaxis()
    classes.margins(x=0.15, y=0.02)
    classes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    classes.set(
        title="Class balance" if len(boxes_by_class) <= _BARS else f"The {_BARS} largest classes", xlabel="boxes"
    )

    sides = sides.clip(1)
    sizes.hist(sides, np.geomspace(sides.min() / 1.5, sides.max() * 1.5, 41).tolist(), color=_COLOUR)
    sizes.set_xscale("log", base=2)
    sizes.xaxis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
    sizes.set(title="Box sizes", xlabel="square root of the area (px)", ylabel="boxes")

    light.hist(brightness, 50, range=(0, 1), color=_COLOUR)
    light.set(title="Brightness", xlabel="mean luma (0 is black, 1 is white)", ylabel="images")
    for axes in (sizes, light):
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    return figure


def write_overview(
    path: Path, title: str, boxes_by_class: dict[str, int], sides: NDArray[np.float64], brightness: NDArray[np.float64]
) -> None:
    with replacing(path) as scratch, plain_text([title, *boxes_by_class]):
        _overview(title, boxes_by_class, sides, brightness).savefig(scratch, dpi=100, metadata={"Software": None})


def _examples(dataset: Dataset) -> list[Sample]:
    """The classes take turns, so that rare ones are seen."""
    by_class: dict[int, list[Sample]] = {label: [] for label in range(len(dataset.classes))}
    for sample in sorted(dataset.samples, key=lambda sample: sample.digest):
        for label in set(sample.labels.tolist()):
            if len(by_class[label]) < _TILES:
                by_class[label].append(sample)
    in_turn = (sample for turn in zip_longest(*by_class.values()) for sample in turn if sample)
    return list(dict.fromkeys(in_turn))[:_TILES]


def write_sheet(path: Path, dataset: Dataset) -> None:
    samples = _examples(dataset)
    pictures = [resize_to_fit(dataset.image(sample), _TILE) for sample in samples]
    columns = min(_COLUMNS, len(samples))
    width, height = _TILE + _GAP, max(len(picture) for picture in pictures) + 20 + _GAP
    sheet = np.full((-(-len(samples) // columns) * height + _GAP, columns * width + _GAP, 3), 48, np.uint8)
    for position, (sample, picture) in enumerate(zip(samples, pictures, strict=True)):
        named = len(sample.labels) <= _CAPTIONED_BOXES
        captions = [shortened(dataset.classes[label], 24) if named else "" for label in sample.labels]
        scale = _TILE / max(sample.width, sample.height)
        drawn = draw_boxes(picture, sample.boxes_xyxy * scale, captions, sample.labels)
        row, column = divmod(position, columns)
        x, y = _GAP + column * width, _GAP + row * height + 18
        sheet[y : y + drawn.shape[0], x : x + drawn.shape[1]] = drawn
        draw_caption(sheet, shortened(sample.name, 42), x, y - 2, 12, (210, 210, 210))
    with replacing(path) as scratch:
        scratch.write_bytes(cv2.imencode(".png", cv2.cvtColor(sheet, cv2.COLOR_RGB2BGR))[1].tobytes())
