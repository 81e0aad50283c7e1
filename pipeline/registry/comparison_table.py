"""Runs and versions side by side, as text."""

from dataclasses import dataclass

from components.evaluation.metric_names import METRIC_NAMES
from pipeline.registry.figures import FIGURES

_COSTS = {"cost/latency_ms": "time", "cost/gflops": "GFLOPs", "cost/parameters": "parameters"}


@dataclass(frozen=True)
class Row:
    name: str
    run_id: str | None
    data_hash: str | None
    figures: dict[str, float]
    version: int | None = None
    decision: str | None = None


def ranked(rows: list[Row], metric: str) -> list[list[Row]]:
    """A group for each training and validation set, since only those scores compare. In each, the best is first."""
    groups: dict[str | None, list[Row]] = {}
    for row in sorted(rows, key=lambda row: -(row.version or 0)):
        groups.setdefault(row.data_hash, []).append(row)
    return [sorted(group, key=lambda row: -row.figures.get(f"val/{metric}", -1)) for group in groups.values()]


def _cells(row: Row) -> list[str]:
    return [
        f"{row.figures[key] * factor:.{decimals}f}" if key in row.figures else "-"
        for key, (_, factor, decimals) in FIGURES.items()
    ]


def _table(rows: list[Row]) -> list[str]:
    lines = [("", [heading for heading, _, _ in FIGURES.values()], "decision" * any(row.decision for row in rows))]
    lines += [(row.name, _cells(row), row.decision or "") for row in rows]
    name_width = max(len(name) for name, _, _ in lines)
    widths = [max(map(len, column)) for column in zip(*(cells for _, cells, _ in lines), strict=True)]
    return [
        "  ".join([name.ljust(name_width), *map(str.rjust, cells, widths), decision]).rstrip()
        for name, cells, decision in lines
    ]


def _verdict(rows: list[Row], metric: str) -> list[str]:
    key = f"val/{metric}"
    scored = [row for row in rows if key in row.figures]
    # A version and the run that it came from are one model.
    rivals = [row for row in scored[1:] if (row.version and scored[0].version) or row.run_id != scored[0].run_id]
    if not rivals or scored[0].data_hash is None:
        return []
    best, second = scored[0], rivals[0]
    lead = 100 * (best.figures[key] - second.figures[key])
    ratios = [
        f"{best.figures[cost] / second.figures[cost]:.2f}× the {word}"
        for cost, word in _COSTS.items()
        if cost in best.figures and second.figures.get(cost)
    ]
    standing = f"leads {second.name} by {lead:.1f} points of" if lead >= 0.05 else f"is level with {second.name} in"
    lines = [f"{best.name} {standing} validation {METRIC_NAMES[metric]}."]
    return lines + ([f"It takes {', '.join(ratios)}."] if ratios else [])


def describe(groups: list[list[Row]], metric: str) -> str:
    parts = []
    for rows in groups:
        data = f"Data {rows[0].data_hash[:8]}" if rows[0].data_hash else "Data unknown"
        parts.append("\n".join([data] * (len(groups) > 1) + _table(rows) + _verdict(rows, metric)))
    if len(groups) > 1:
        parts.append(
            "Scores on different data do not compare. "
            "`lowlight promote VERSION --dry-run` scores a version and the champion on the same images."
        )
    return "\n\n".join(parts)
