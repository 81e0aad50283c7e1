"""The groups of images that must stay on one side: copies of a picture, and frames of a video or camera."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from components.data.dataset import Sample
from components.data.duplicates import connected_groups, equal_pairs
from components.data.split_config import GROUP_WORDS
from components.errors import UserError

# Roboflow names each augmented copy of photo.jpg photo_jpg.rf.<hash>.jpg, and some are too altered to recognise.
ROBOFLOW_COPY = re.compile(r"([^/]+)\.rf\.[0-9a-zA-Z]{16,}(?:\.\w+)?$")
SUBSET_FOLDER = re.compile(r"train(ing)?|val(id(ation)?)?|test(ing)?", re.IGNORECASE)


@dataclass(frozen=True)
class Group:
    key: str  # decides the side, so it should stay the same when the group grows
    samples: tuple[Sample, ...]

    @property
    def labelled(self) -> bool:
        return any(not sample.crowd.all() for sample in self.samples)


def _folder(name: str) -> str | None:
    """train/camera1 and val/camera1 are one camera."""
    return "/".join(part for part in name.split("/")[:-1] if not SUBSET_FOLDER.fullmatch(part)) or None


def _captured(pattern: re.Pattern[str], name: str) -> str | None:
    match = pattern.search(name)
    return ("/".join(match.groups("")) if pattern.groups else match[0]) or None if match else None


def video_names(names: Sequence[str], group_by: str) -> list[str | None]:
    """The video or camera of each image, or None where `group_by` finds none."""
    word = group_by.strip().lower()
    if word in GROUP_WORDS and word != "folder":
        return [None] * len(names)
    pattern = re.compile(group_by)
    videos = [_folder(name) if word == "folder" else _captured(pattern, name) for name in names]
    if not any(videos):
        raise UserError(
            f"split.group_by '{group_by}' finds no video or camera in any image's name, such as '{min(names)}'. "
            f"It takes {', '.join(GROUP_WORDS)} or a regular expression that matches a part of those names."
        )
    return videos


def group_samples(samples: Sequence[Sample], duplicates: list[tuple[int, int]], group_by: str) -> list[Group]:
    names = [sample.name for sample in samples]
    videos = video_names(names, group_by)
    originals = [] if group_by.strip().lower() == "none" else [_captured(ROBOFLOW_COPY, name) for name in names]
    numbers = connected_groups(len(samples), duplicates + equal_pairs(videos) + equal_pairs(originals))

    # Copies and later frames tend to have longer or later names, so the first member is seldom a newcomer.
    members = defaultdict(list)
    for position in sorted(range(len(names)), key=lambda at: (len(names[at]), names[at])):
        members[numbers[position]].append(position)
    return [
        Group(
            key=min(filter(None, (videos[at] for at in positions)), default=samples[positions[0]].digest),
            samples=tuple(samples[at] for at in positions),
        )
        for positions in members.values()
    ]
