"""What a dataset holds and what is wrong with it: as numbers, as text and as files."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from components.data.dataset import SUBSETS, Dataset
from components.data.reading import Reading
from components.data.report_pictures import write_overview, write_sheet
from components.files import write_json, write_text

FORMAT_VERSION = 1
_SIZES = {"small": 32, "medium": 96, "large": np.inf}  # COCO's bounds on the square root of the area
_SHOWN_VALUES = 12


def box_sides(dataset: Dataset) -> NDArray[np.float64]:
    """The square root of each box's area, in pixels."""
    boxes_xyxy = np.concatenate([sample.boxes_xyxy for sample in dataset.samples])
    return np.sqrt((boxes_xyxy[:, 2:] - boxes_xyxy[:, :2]).prod(1))


def _spread(values: Any) -> dict[str, float]:
    points = np.percentile(values, [0, 5, 50, 95, 100]).round(3).tolist()
    return dict(zip(("min", "p5", "median", "p95", "max"), points, strict=True))


def summarise(reading: Reading) -> dict[str, Any]:
    dataset, samples = reading.dataset, reading.dataset.samples
    sides = box_sides(dataset)
    boxes = np.bincount(np.concatenate([sample.labels for sample in samples]), minlength=len(dataset.classes))
    images = Counter(label for sample in samples for label in set(sample.labels.tolist()))
    subsets = Counter(sample.subset for sample in samples)
    attributes: dict[str, Counter[str]] = defaultdict(Counter)
    for sample in samples:
        for attribute, value in sample.attributes.items():
            attributes[attribute][value] += 1
    return {
        "format_version": FORMAT_VERSION,
        "name": dataset.name,
        "source": reading.origin,
        "format": reading.format,
        "archive_sha256": dict(reading.checksums),
        "data_hash": dataset.fingerprint,
        "images": len(samples),
        "boxes": len(sides),
        "crowd_regions": sum(int(sample.crowd.sum()) for sample in samples),
        "classes": [
            {"name": name, "category_id": category_id, "boxes": int(boxes[label]), "images": images[label]}
            for label, (name, category_id) in enumerate(zip(dataset.classes, dataset.category_ids, strict=True))
        ],
        "subsets": {subset or "none": subsets[subset] for subset in (*SUBSETS, None) if subsets[subset]},
        "attributes": {attribute: dict(values.most_common()) for attribute, values in sorted(attributes.items())},
        "box_sizes": dict(zip(_SIZES, np.histogram(sides, [0, *_SIZES.values()])[0].tolist(), strict=True)),
        "box_side": _spread(sides),
        "image_long_side": _spread([max(sample.width, sample.height) for sample in samples]),
        "brightness": _spread(reading.brightness),
        "problems": {kind.name.lower(): count for kind, count in reading.problems.counts().items()},
    }


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)


def _counts(counts: dict[str, int]) -> str:
    shown = [f"{_printable(name)} {count:,}" for name, count in list(counts.items())[:_SHOWN_VALUES]]
    return ", ".join(shown) + (f", and {len(counts) - len(shown):,} more" if len(counts) > len(shown) else "")


def headline(summary: dict[str, Any]) -> str:
    source = f"{summary['source']}, " if summary["source"] != summary["name"] else ""
    classes = f"{len(summary['classes']):,} {'class' if len(summary['classes']) == 1 else 'classes'}"
    return (
        f"{summary['name']} ({source}{summary['format']} format): "
        f"{summary['images']:,} images, {summary['boxes']:,} boxes, {classes}"
    )


def describe(summary: dict[str, Any]) -> str:
    subsets = summary["subsets"]
    facts = [
        ("Own split", "none" if list(subsets) == ["none"] else _counts(subsets)),
        ("Long side", "median {median:g} px, from {min:g} to {max:g}".format(**summary["image_long_side"])),
        ("Box sizes", f"{_counts(summary['box_sizes'])}; median side {summary['box_side']['median']:.0f} px"),
        ("Brightness", "median {median:.2f} of 1; 90% from {p5:.2f} to {p95:.2f}".format(**summary["brightness"])),
        *([("Crowd regions", f"{summary['crowd_regions']:,}")] if summary["crowd_regions"] else []),
        *((_printable(attribute), _counts(values)) for attribute, values in summary["attributes"].items()),
    ]
    lines = [headline(summary), "", *(f"  {name:<13} {value}" for name, value in facts)]
    lines += ["", f"  {'Boxes':>9} {'Share':>6} {'Images':>8}  Class"]
    lines += [
        f"  {row['boxes']:>9,} {row['boxes'] / summary['boxes']:>6.1%} {row['images']:>8,}  {_printable(row['name'])}"
        for row in summary["classes"]
    ]
    return "\n".join(lines)


def write_report(reading: Reading, summary: dict[str, Any], folder: Path) -> None:
    metrics = {key: summary[key] for key in ("format_version", "images", "boxes")} | {
        "classes": len(summary["classes"]),
        "median_box_side": summary["box_side"]["median"],
        "median_brightness": summary["brightness"]["median"],
        "problems": summary["problems"],
    }
    write_json(folder / "metrics.json", metrics)
    write_json(folder / "report.json", summary)
    write_text(folder / "problems.txt", reading.problems.listing() or "No problems were found.\n")
    boxes_by_class = {row["name"]: row["boxes"] for row in summary["classes"]}
    sides = box_sides(reading.dataset)
    write_overview(folder / "overview.png", headline(summary), boxes_by_class, sides, reading.brightness)
    write_sheet(folder / "samples.png", reading.dataset)
