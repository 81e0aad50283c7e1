"""What a split holds and what crosses it, as a metrics file and as text."""

from typing import Any

from components.data.dataset import SUBSETS, Dataset
from components.data.split import SplitResult

FORMAT_VERSION = 1
STORED_PAIRS = 1000
PRINTED_PAIRS = 20


def _leaked_images(result: SplitResult) -> int:
    """Images whose group is also in an earlier subset: val or test seen in train, or test seen in val."""
    leaked = 0
    for group in result.groups:
        sides = [result.subset_of[sample.name] for sample in group.samples]
        leaked += len(sides) - sides.count(min(sides, key=SUBSETS.index))
    return leaked


def split_report(dataset: Dataset, result: SplitResult) -> dict[str, Any]:
    report: dict[str, Any] = {"format_version": FORMAT_VERSION}
    labels = {}
    for subset, names in result.names.items():
        labels[subset] = [label for s in dataset.select(names).samples for label in s.labels[~s.crowd].tolist()]
        share = round(len(names) / len(dataset.samples), 4)
        report[subset] = {"images": len(names), "share": share, "boxes": len(labels[subset])}

    notes = list(result.notes)
    for subset in SUBSETS:
        if absent := sorted(set().union(*labels.values()) - set(labels[subset])):
            listed = ", ".join(dataset.classes[label] for label in absent[:10]) + (", ..." if absent[10:] else "")
            notes.append(f"The {subset} subset has no box of: {listed}.")

    subset_of = result.subset_of
    crossing = [pair for pair in result.duplicates if subset_of[pair[0]] != subset_of[pair[1]]]
    return report | {
        "groups": len(result.groups),
        "largest_group": max(len(group.samples) for group in result.groups),
        "duplicate_pairs": len(result.duplicates),
        "crossing_pairs": len(crossing),
        "leaked_images": _leaked_images(result),
        "notes": notes,
        "crossing": [{subset_of[name]: name for name in pair} for pair in crossing[:STORED_PAIRS]],
    }


def describe_split(report: dict[str, Any]) -> str:
    lines = [f"{'subset':<6} {'images':>9} {'share':>7} {'boxes':>10}"]
    lines += ["{:<6} {images:>9,} {share:>7.1%} {boxes:>10,}".format(subset, **report[subset]) for subset in SUBSETS]
    lines.append("Duplicate pairs: {duplicate_pairs:,}, of which {crossing_pairs:,} cross the split.".format(**report))
    for pair in report["crossing"][:PRINTED_PAIRS]:
        lines.append("  " + " = ".join(f"{name} ({subset})" for subset, name in pair.items()))
    if report["crossing_pairs"] > PRINTED_PAIRS:
        lines.append(f"  ... the split report lists {len(report['crossing']):,}")
    if report["leaked_images"]:
        lines.append(
            f"The source's split is kept as published. Held-out images with a copy or a frame of their video in "
            f"another subset: {report['leaked_images']:,}. A ratio in data.split keeps them together."
        )
    return "\n".join(lines + report["notes"])
