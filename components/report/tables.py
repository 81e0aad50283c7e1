"""The report's tables: the standing, slices side by side, and confusion."""

from typing import NamedTuple

import numpy as np

from components.evaluation.bootstrap import Gain, paired_gain
from components.evaluation.slices import Slice, largest
from components.evaluation.tables import slice_groups
from components.report.contents import Contents, Model

MOST_ROWS, MOST_CLASSES = 200, 20


class Standing(NamedTuple):
    leader: Model  # the best on validation
    gains: dict[str, dict[str, Gain]]  # each other model's lead over it on test, by metric


class SliceTable(NamedTuple):
    by: str
    rows: list[list[Slice]]  # each row is one slice, from each model
    empty: list[str]  # the slices without objects
    left_out: int


class Confusion(NamedTuple):
    names: list[str]  # of all rows and columns but the last, which is the background
    counts: list[list[int]]
    shares: list[list[float]]  # of each row


def standing(contents: Contents) -> Standing:
    # Sorted, so that a tie falls as it does in the registry.
    models = sorted(contents.models, key=lambda model: model.name)
    leader = max(models, key=lambda model: model.results["val"][contents.metric])
    gains = {
        model.name: paired_gain(model.matches, leader.matches, contents.resamples, contents.seed)
        for model in contents.models
        if model is not leader
    }
    return Standing(leader, gains)


def largest_positions(slices: list[Slice], count: int) -> list[int]:
    return [part["position"] for part in largest([part | {"position": at} for at, part in enumerate(slices)], count)]


def slice_tables(models: list[Model]) -> list[SliceTable]:
    tables = []
    for groups in zip(*(slice_groups(model.results["test"]) for model in models), strict=True):
        by, slices = groups[0]
        rows = [[group[position] for _, group in groups] for position in largest_positions(slices, MOST_ROWS)]
        empty = [part["name"] for part in slices if not part["objects"]]
        tables.append(SliceTable(by, rows, empty, len(slices) - len(empty) - len(rows)))
    return tables


def confusion(model: Model) -> Confusion:
    """Past MOST_CLASSES, the rarest classes share one row and column, so that every count is still there."""
    test, classes = model.results["test"], model.results["classes"]
    counts, names = np.array(test["confusion"]), list(classes)
    if len(classes) > MOST_CLASSES:
        shown = largest_positions(test["classes"], MOST_CLASSES - 1)
        places = np.array([len(shown)] * len(classes) + [len(shown) + 1])
        places[shown] = range(len(shown))
        folded = np.zeros((len(shown) + 2,) * 2, np.int64)
        np.add.at(folded, np.ix_(places, places), counts)
        counts, names = folded, [*(classes[label] for label in shown), f"({len(classes) - len(shown):,} others)"]
    return Confusion(names, counts.tolist(), (counts / np.maximum(counts.sum(1, keepdims=True), 1)).round(2).tolist())
