"""Splits a dataset into train, val and test, by a ratio or as its source publishes it."""

from collections.abc import Sequence
from dataclasses import dataclass

from components.data.dataset import SUBSETS, Dataset
from components.data.duplicates import Signatures, find_duplicates
from components.data.split_assignment import TOLERANCE, assign_groups
from components.data.split_config import SplitConfig, parse_ratio
from components.data.split_file import Split
from components.data.split_groups import Group, group_samples, video_names
from components.errors import UserError

BORROWED_SHARE = 0.1  # of an official training set, where the source has no val or no test set


@dataclass(frozen=True)
class SplitResult:
    subset_of: dict[str, str]  # by image name
    groups: list[Group]
    duplicates: list[tuple[str, str]]
    notes: list[str]  # where the result is not simply what was asked for

    @property
    def names(self) -> Split:
        return {subset: sorted(name for name, side in self.subset_of.items() if side == subset) for subset in SUBSETS}


def _largest(groups: Sequence[Group]) -> str:
    group = min(groups, key=lambda group: (-len(group.samples), group.key))
    if len(group.samples) == 1:
        return ""
    return (
        f" Copies and frames of one scene stay on one side, and the largest such group has {len(group.samples):,}"
        f" images ({group.samples[0].name}, {group.samples[-1].name}). To part them, use a finer split.group_by or,"
        " for a fixed camera, a higher split.similarity."
    )


def _by_ratio(groups: list[Group], ratio: Sequence[float], seed: int) -> tuple[dict[str, str], list[str]]:
    total = sum(len(group.samples) for group in groups)
    if (labelled := sum(group.labelled for group in groups)) < len(SUBSETS):
        raise UserError(
            f"A subset would be empty: train, val and test each need a scene with boxes, and the {total:,} images "
            f"hold only {labelled}. Add labelled images.{_largest(groups)}"
        )
    subset_of = assign_groups(groups, dict(zip(SUBSETS, ratio, strict=True)), seed)
    sides = list(subset_of.values())
    misses = [abs(sides.count(subset) - share * total) for subset, share in zip(SUBSETS, ratio, strict=True)]
    if max(misses) <= TOLERANCE * total + 1e-6:
        return subset_of, []
    return subset_of, [f"{total:,} images in {len(groups):,} groups cannot meet the ratio within 1%.{_largest(groups)}"]


def _as_published(groups: list[Group], seed: int) -> tuple[dict[str, str], list[str]]:
    published = {sample.subset for group in groups for sample in group.samples}
    if "train" not in published or not published & {"val", "test"}:
        found = " and ".join(subset for subset in SUBSETS if subset in published)
        cause = f"has only {found} images" if found else "has no split of its own"
        raise UserError(f'data.split is "official", but the source {cause}. Use a ratio, such as "8:1:1".')

    subset_of: dict[str, str] = {}
    notes, unlisted = [], []
    for group in groups:
        own = {sample.subset for sample in group.samples}
        home = next((subset for subset in SUBSETS if subset in own), "train")
        subset_of |= {sample.name: sample.subset or home for sample in group.samples}
        unlisted += [sample.name for sample in group.samples if sample.subset is None]
    if unlisted:
        notes.append(
            f"The source's split omits {len(unlisted):,} of the images, such as {min(unlisted)}. "
            "Each joins its copies if it has any, or else train."
        )

    for absent in set(SUBSETS) - published:
        free = [group for group in groups if all(subset_of[sample.name] == "train" for sample in group.samples)]
        if sum(group.labelled for group in free) < 2:
            raise UserError(
                f"The {absent} subset would be empty: the source has none, and too few training scenes with boxes "
                f"to lend one.{_largest(groups)}"
            )
        subset_of |= assign_groups(free, {"train": 1 - BORROWED_SHARE, absent: BORROWED_SHARE}, seed)
        taken = list(subset_of.values()).count(absent)
        notes.append(f"The source has no {absent} set, so {taken:,} of its training images are held out as {absent}.")

    boxed = {subset_of[sample.name] for group in groups for sample in group.samples if not sample.crowd.all()}
    if bare := [subset for subset in SUBSETS if subset not in boxed]:
        raise UserError(
            f'The source\'s {bare[0]} set has no boxes. Label it, or set data.split to a ratio, such as "8:1:1".'
        )
    return subset_of, notes


def split_dataset(
    dataset: Dataset, ratio: str, config: SplitConfig, seed: int, signatures: Signatures | None = None
) -> SplitResult:
    """`ratio` is the text of `data.split`. Every image lands in exactly one subset."""
    shares = parse_ratio(ratio)
    names = [sample.name for sample in dataset.samples]
    if not names:
        raise UserError(f"{dataset.name} has no images to split.")
    videos = video_names(names, config.group_by)
    pairs = find_duplicates(dataset, signatures, config.similarity)
    groups = group_samples(dataset.samples, pairs, config.group_by)
    subset_of, notes = _by_ratio(groups, shares, seed) if shares else _as_published(groups, seed)

    if any(videos) and (loose := [name for name, video in zip(names, videos, strict=True) if video is None]):
        notes.append(f"split.group_by finds no video or camera for {len(loose):,} of the images, such as {min(loose)}.")
    duplicates = sorted((min(names[a], names[b]), max(names[a], names[b])) for a, b in pairs)
    return SplitResult(subset_of, groups, duplicates, notes)
