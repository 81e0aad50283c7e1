"""COCO: one JSON file, or one for each subset, with `[x, y, width, height]` in pixels."""

import json
import posixpath
from typing import Any

from components.data import limits
from components.data.paths import tidy
from components.data.problems import Kind, Problems
from components.data.readers.coco_file import CocoFile, read_coco_file
from components.data.readers.layout import subset_of_image, subset_of_list, subset_of_word
from components.data.readers.records import Labels, Record, as_rows, check_box_count
from components.data.readers.references import ImageIndex
from components.data.readers.text import Malformed, number, reporting, shown
from components.data.source_files import SourceFiles

# COCO ships these beside its boxes.
_OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_")


def coco_files(files: SourceFiles) -> list[str]:
    def lists_images(name: str) -> bool:
        content = files.read(name, limits.LIST_BYTES)
        return '"file_name"' in content.decode(json.detect_encoding(content), errors="replace")

    names = files.ending(".json")
    if any(posixpath.basename(name).startswith("instances_") for name in names):
        names = [name for name in names if not posixpath.basename(name).startswith(_OTHER_TASKS)]
    return list(filter(lists_images, names))


def _classes(coco: list[CocoFile], problems: Problems) -> dict[str, int]:
    """Each class's id, in order of id. Files are merged by name, because each may number its classes its own way."""
    pairs = set()
    for file in coco:
        used = {row[4] for rows in file.rows.values() for row in rows}
        for category_id, name in file.categories.items():
            # Roboflow adds the project itself as category 0: the parent of every class, with no boxes.
            if category_id == 0 and category_id not in used and name in file.parents and "none" in file.parents:
                problems.add(Kind.NOTE, file.name, f"category 0, {shown(name)}, only groups the others and is no class")
            else:
                pairs.add((category_id, name))
    ids = {name: category_id for category_id, name in sorted(pairs, reverse=True)}
    classes = sorted(ids, key=lambda name: (ids[name], name))
    if len(pairs) > len(ids):
        problems.add(Kind.NOTE, coco[0].name, "categories with one name and several ids are read as one class")
    if len(set(ids.values())) < len(ids):
        problems.add(Kind.NOTE, coco[0].name, "the files use one id for different classes, so ids are given anew")
        return {name: position for position, name in enumerate(classes, 1)}
    return {name: ids[name] for name in classes}


def _describe(record: Record, entry: dict[str, Any]) -> None:
    width, height = (round(number(entry.get(key) or 0)) for key in ("width", "height"))
    record.stated_size = (width, height) if width > 0 and height > 0 else None
    record.subset = (
        subset_of_word(str(entry.get("subset"))) or subset_of_list(record.label_file) or subset_of_image(record.image)
    )
    if isinstance(attributes := entry.get("attributes"), dict):
        record.attributes = {
            tidy(key): tidy(str(value)) for key, value in attributes.items() if isinstance(value, str | int)
        }


def _merge(records: dict[str, Record], record: Record, problems: Problems) -> None:
    """A file of everything often lies beside the files of its subsets."""
    earlier = records.setdefault(record.image, record)
    if earlier is record:
        return
    if sorted(earlier.rows[:, :6].tolist()) != sorted(record.rows[:, :6].tolist()):
        raise Malformed(f"{record.image} is also in {earlier.label_file}, with other boxes. Keep one of the two")
    if earlier.subset and record.subset and earlier.subset != record.subset:
        cause = f"it is in both {earlier.label_file} and {record.label_file}, and stays in {earlier.subset}"
        problems.add(Kind.NOTE, record.image, cause)
    earlier.subset = earlier.subset or record.subset


def read(files: SourceFiles, problems: Problems) -> Labels:
    coco = []
    for name in sorted(coco_files(files), key=lambda name: subset_of_list(name) != "train"):
        with reporting(problems, name):
            coco.append(read_coco_file(files, name, problems))
    classes = _classes(coco, problems)
    labels = {name: label for label, name in enumerate(classes)}
    index = ImageIndex(files.images)
    records: dict[str, Record] = {}
    for file in coco:
        for key, (position, entry) in file.images.items():
            rows, place = file.rows.pop(key, []), f"images[{position}]"
            check_box_count(len(rows), f"{file.name}, {place}")
            with reporting(problems, file.name, place):
                if (image := index.find(str(entry["file_name"]), file.name)) is None:
                    problems.add(Kind.MISSING_IMAGE, file.name, str(entry["file_name"]), place)
                    continue
                record = Record(image, file.name, as_rows(rows))
                record.rows[:, 4] = [labels[file.categories[row[4]]] for row in rows]
                _describe(record, entry)
                _merge(records, record, problems)
    return Labels(
        list(classes), list(records.values()), list(classes.values()), place="annotations[{}]", lists_images=True
    )
