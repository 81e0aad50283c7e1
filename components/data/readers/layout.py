"""What folder names mean, and which label file belongs to which image."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache

from components.data.paths import without_image_suffix
from components.data.problems import Kind, Problems
from components.data.source_files import SourceFiles

# Words that tell a folder of images from the matching folder of labels.
_ROLE = re.compile(r"(jpeg)?images?|imgs?|labels?|ann|ann+o|annots?|annotations?|xmls?|txts?|obj|data")
_MOST_NAMESAKES = 16  # more are not told apart, which keeps pairing linear
_SUBSETS = {
    **dict.fromkeys(("train", "training", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


@lru_cache(maxsize=4096)
def folder_key(folder: str) -> tuple[str, ...]:
    """The same for `images/train`, `labels/train` and `train_images`."""
    words = (re.split(r"[-_ .]", part) for part in folder.lower().split("/"))
    parts = ("_".join(word for word in part if not _ROLE.fullmatch(word)) for part in words)
    return tuple(filter(None, parts))


@lru_cache(maxsize=4096)
def subset_of_folder(folder: str) -> str | None:
    """From the deepest folder that is named for a subset alone: `valid` or `train2017`, but not `test_track`."""
    names = (part.rstrip("0123456789") for part in reversed(folder_key(folder)))
    return next((_SUBSETS[name] for name in names if name in _SUBSETS), None)


def subset_of_image(name: str) -> str | None:
    return subset_of_folder(posixpath.dirname(name))


def subset_of_word(word: str) -> str | None:
    return _SUBSETS.get(word.lower())


def subset_of_list(name: str) -> str | None:
    """Of a file that lists images, such as `instances_val2017.json` or `valid/_annotations.coco.json`."""
    named = {subset_of_word(word) for word in re.findall(r"[A-Za-z]+", posixpath.basename(name))} - {None}
    return named.pop() if len(named) == 1 else subset_of_image(name)


@dataclass(frozen=True)
class Pairing:
    labels: dict[str, list[str]]  # image -> its label files, usually one
    orphans: list[str]  # label files without an image
    doubts: dict[str, list[str]]  # label file -> the images that it fits equally well


def _grouped(names: Iterable[str], key: Callable[[str], object]) -> dict[object, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return groups


def _folder(name: str) -> tuple[str, ...]:
    return folder_key(posixpath.dirname(name))


def stem_of(name: str) -> str:
    return without_image_suffix(posixpath.basename(name)).casefold()


def _best(wanted: str, images: list[str]) -> list[str]:
    """Prefer the exact file name (`a.jpg.txt`), then the exact letter case, then the very same folder."""
    file_name, folder = posixpath.basename(wanted), posixpath.dirname(wanted)
    for fits in (
        lambda image: posixpath.basename(image) == file_name,
        lambda image: without_image_suffix(posixpath.basename(image)) == file_name,
        lambda image: posixpath.dirname(image) == folder,
    ):
        if len(images) > 1:
            images = list(filter(fits, images)) or images
    return images


def pair(images: list[str], label_files: list[str]) -> Pairing:
    """By stem within matching folders. Without such a match: by the last folder and stem, or by stem alone."""
    by_place = _grouped(images, lambda name: (_folder(name), stem_of(name)))
    places = {name: (_folder(name), stem_of(posixpath.splitext(name)[0])) for name in label_files}
    matched = {place[0] for place in places.values() if place in by_place}
    unmatched = [image for image in images if _folder(image) not in matched]
    by_parent = _grouped(unmatched, lambda name: (_folder(name)[-1:], stem_of(name)))
    by_stem = _grouped(unmatched, stem_of)
    image_folders = set(map(_folder, images))
    pairing = Pairing({}, [], {})
    for label_file, (folder, stem) in places.items():
        wanted = posixpath.splitext(label_file)[0]
        found = by_place.get((folder, stem), [])
        if not found and not (folder and folder in image_folders):
            found = (by_parent.get((folder[-1:], stem)) or by_stem.get(stem, []))[:_MOST_NAMESAKES]
            if len(found) < _MOST_NAMESAKES and (subset := subset_of_image(wanted)):
                found = [image for image in found if subset_of_image(image) in (subset, None)]
        if len(found) < _MOST_NAMESAKES:
            found = _best(wanted, found)
        if len(found) == 1:
            pairing.labels.setdefault(found[0], []).append(label_file)
        elif found:
            pairing.doubts[label_file] = found[:2]
        else:
            pairing.orphans.append(label_file)
    return pairing


def settle(pairing: Pairing, files: SourceFiles, problems: Problems) -> dict[str, str]:
    """Each image's one label file. Whatever is left over is reported."""
    for label_file, (first, second) in pairing.doubts.items():
        problems.error(label_file, f"it could belong to {first} or to {second}. Rename or remove one")
    for label_file in pairing.orphans:
        problems.add(Kind.MISSING_IMAGE, label_file)
    for image, (first, *copies) in pairing.labels.items():
        for copy in copies:
            if files.read(copy).split() != files.read(first).split():
                problems.error(image, f"{first} and {copy} label it differently. Remove one")
    return {image: label_files[0] for image, label_files in sorted(pairing.labels.items())}
