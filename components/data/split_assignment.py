"""Deals whole groups to subsets. The order of priority is: no leak, no empty side, the ratio, stability."""

import hashlib
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import Bounds, LinearConstraint, milp

from components.data.split_groups import Group

TOLERANCE = 0.01  # of all images

Integers = NDArray[np.intp]


def _fill_from_both_ends(sizes: Integers, targets: NDArray[np.float64]) -> Integers:
    """Side 1 takes groups from the front and side 2 from the back; side 0 keeps the middle.

    New groups fall evenly along the order, so the two cuts hardly move when the dataset grows.
    """
    sides = np.zeros(len(sizes), np.intp)
    for side, order in zip(range(1, len(targets)), (range(len(sizes)), range(len(sizes))[::-1]), strict=False):
        room = max(round(targets[side]), 1)
        for position in order:
            if sizes[position] <= room and not sides[position]:
                sides[position] = side
                room -= sizes[position]
    return sides


def _mend(sides: Integers, sizes: Integers, labelled: Integers, targets: NDArray[np.float64]) -> Integers:
    """Move the fewest images that give every side a box and bring it within the tolerance, or nearest to it.

    Groups of one kind (size, labelled or not) are interchangeable, so the integer programme only counts them.
    """
    kinds, kind_of = np.unique(np.stack([sizes, labelled], axis=1), axis=0, return_inverse=True)
    side_count, kind_count = len(targets), len(kinds)
    held = np.zeros((side_count, kind_count), np.intp)
    np.add.at(held, (sides, kind_of), 1)

    # Unknowns: groups gained [side, kind]; groups lost [side, kind]; each side's images beyond the tolerance; and the
    # worst shortfall over its side's share, which keeps one side from starving beside a huge group.
    def constraint(on_change: NDArray, on_misses: NDArray | None, low: ArrayLike, high: ArrayLike) -> LinearConstraint:
        now = on_change @ held.ravel()
        on_misses = np.zeros((len(now), side_count + 1)) if on_misses is None else on_misses
        return LinearConstraint(np.hstack([on_change, -on_change, on_misses]), low - now, high - now)

    images, boxed = (np.kron(np.eye(side_count), column) for column in kinds.T)
    total, available = sizes.sum(), held.sum(axis=0)
    slack, excess = TOLERANCE * total, np.eye(side_count, side_count + 1)
    shortfall = np.column_stack([np.zeros((side_count, side_count)), targets / total])
    solution = milp(
        np.concatenate([images.sum(axis=0), np.zeros(held.size), np.full(side_count + 1, 100 * total)]),
        integrality=np.repeat([1, 0], [2 * held.size, side_count + 1]),
        bounds=Bounds(0, np.concatenate([(available - held).ravel(), held.ravel(), np.full(side_count + 1, total)])),
        constraints=[
            constraint(np.tile(np.eye(kind_count), side_count), None, available, available),
            constraint(boxed, None, 1, np.inf),
            constraint(images, excess, targets - slack, np.inf),
            constraint(images, -excess, -np.inf, targets + slack),
            constraint(images, shortfall, targets - slack, np.inf),
        ],
        options={"node_limit": 1000},  # unlike a time limit, this gives the same answer on every machine
    )
    gained, lost = np.rint(solution.x[: 2 * held.size]).astype(np.intp).reshape(2, side_count, kind_count)

    mended = sides.copy()
    for kind, change in enumerate((gained - lost).T):
        leaving = [np.flatnonzero((kind_of == kind) & (sides == side))[: max(-by, 0)] for side, by in enumerate(change)]
        mended[np.concatenate(leaving)] = np.repeat(np.arange(side_count), change.clip(min=0))
    return mended


def assign_groups(groups: Sequence[Group], shares: Mapping[str, float], seed: int) -> dict[str, str]:
    """Each image's subset. `shares` has two or three, train first, and `groups` at least as many with boxes."""
    groups = sorted(groups, key=lambda group: hashlib.sha256(f"{seed} {group.key}".encode()).digest())
    sizes = np.array([len(group.samples) for group in groups], np.intp)
    labelled = np.array([group.labelled for group in groups], np.intp)
    targets = np.array(list(shares.values())) * sizes.sum()

    sides = _fill_from_both_ends(sizes, targets)
    images, boxed = (np.bincount(sides, weights, len(shares)) for weights in (sizes, labelled))
    if not boxed.all() or np.abs(images - targets).max() > TOLERANCE * sizes.sum():
        sides = _mend(sides, sizes, labelled, targets)
    subsets = list(shares)
    return {sample.name: subsets[side] for group, side in zip(groups, sides, strict=True) for sample in group.samples}
