"""One COCO annotation file, parsed and checked."""

import json
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from components.data import limits
from components.data.paths import tidy
from components.data.problems import Kind, Problems
from components.data.readers.records import Corners, Row, enclosing
from components.data.readers.text import Malformed, number, reporting, shown, whole_number
from components.data.source_files import SourceFiles


class _Annotation(NamedTuple):
    image_id: Any
    category_id: Any
    bbox: Any
    segmentation: Any
    crowd: Any
    rotation: Any


@dataclass(frozen=True)
class CocoFile:
    name: str
    categories: dict[int, str]
    parents: set[str]  # every supercategory
    images: dict[str, tuple[int, dict[str, Any]]]  # id -> position, entry
    rows: dict[str, list[Row]]  # image id -> its boxes, each labelled with its category id


def _compact(entry: dict[str, Any]) -> Any:
    """Run while parsing, so that outlines and unused keys are never held for the whole file."""
    if "image_id" not in entry or "file_name" in entry:
        return entry
    bbox = entry.get("bbox")
    segmentation = None if bbox else entry.get("segmentation")
    rotation = attributes.get("rotation") if isinstance(attributes := entry.get("attributes"), dict) else None
    return _Annotation(entry["image_id"], entry.get("category_id"), bbox, segmentation, entry.get("iscrowd"), rotation)


def _image_key(image_id: object) -> str:
    """Tools write 7, 7.0 and "7" for one id."""
    if isinstance(image_id, bool) or not isinstance(image_id, int | float | str):
        raise Malformed(f"{shown(image_id)} is not an image id")
    return str(int(image_id) if isinstance(image_id, float) and image_id.is_integer() else image_id)


def _fields(entry: object, *keys: str) -> dict[str, Any]:
    if not isinstance(entry, dict) or any(entry.get(key) in (None, "") for key in keys):
        raise Malformed(f"expected an object with {' and '.join(keys)}")
    return entry


def _corners(annotation: _Annotation) -> Corners:
    if annotation.bbox:
        if not isinstance(annotation.bbox, list) or len(annotation.bbox) != 4:
            raise Malformed(f"bbox is {shown(annotation.bbox)}, and must be [x, y, width, height]")
        x, y, width, height = map(number, annotation.bbox)
        return enclosing((x, y, x + width, y + height), number(annotation.rotation) if annotation.rotation else 0)
    polygons = annotation.segmentation
    if not polygons or not isinstance(polygons, list):
        raise Malformed("it has neither a bbox nor a polygon")
    if not all(isinstance(polygon, list) and polygon and len(polygon) % 2 == 0 for polygon in polygons):
        raise Malformed("it has no bbox, and its segmentation is not a list of polygons")
    values = [number(value) for polygon in polygons for value in polygon]
    return min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])


def _add_annotation(file: CocoFile, annotation: object, position: int) -> None:
    if not isinstance(annotation, _Annotation) or annotation.category_id is None:
        raise Malformed("expected an object with image_id and category_id")
    if (key := _image_key(annotation.image_id)) not in file.images:
        raise Malformed(f"image_id {shown(annotation.image_id)} is not among the file's images")
    if (category_id := whole_number(annotation.category_id)) not in file.categories:
        raise Malformed(f"unknown class: category_id {category_id} is not among the file's categories")
    if annotation.crowd not in (None, 0, 1, "0", "1"):
        raise Malformed(f"iscrowd is {shown(annotation.crowd)}, and must be 0 or 1")
    file.rows[key].append((*_corners(annotation), category_id, annotation.crowd in (1, "1"), position))


def _load(files: SourceFiles, name: str) -> dict[str, Any] | None:
    try:
        document = json.loads(files.read(name, limits.LIST_BYTES), object_hook=_compact)
    except json.JSONDecodeError as error:
        raise Malformed(f"line {error.lineno}, column {error.colno} is not valid JSON: {error.msg}") from None
    except UnicodeDecodeError:
        raise Malformed("this is not UTF-8 text. Save the file as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise Malformed(f"this is not valid JSON: {error}") from None
    if not isinstance(document, dict) or "annotations" not in document:
        return None
    for key in ("images", "categories", "annotations"):
        if not isinstance(document.get(key), list):
            raise Malformed(f"a COCO file needs a list called `{key}`")
    return document


def read_coco_file(files: SourceFiles, name: str, problems: Problems) -> CocoFile:
    file = CocoFile(name, {}, set(), {}, defaultdict(list))
    if (document := _load(files, name)) is None:
        problems.add(Kind.SKIPPED_FILE, name, "it has no `annotations`")  # as for a test set whose labels are withheld
        return file
    for position, entry in enumerate(document["categories"]):
        with reporting(problems, name, f"categories[{position}]"):
            category = _fields(entry, "id", "name")
            category_id, class_name = whole_number(category["id"]), tidy(str(category["name"]))
            if file.categories.setdefault(category_id, class_name) != class_name:
                raise Malformed(f"id {category_id} is both {file.categories[category_id]!r} and {class_name!r}")
            file.parents.add(tidy(str(category.get("supercategory"))))
    for position, entry in enumerate(document["images"]):
        with reporting(problems, name, f"images[{position}]"):
            image = _fields(entry, "id", "file_name")
            if file.images.setdefault(_image_key(image["id"]), (position, image))[1] != image:
                raise Malformed(f"id {shown(image['id'])} is given to two images")
    annotations = document["annotations"]
    for position, annotation in enumerate(annotations):
        annotations[position] = None
        try:
            _add_annotation(file, annotation, position)
        except Malformed as error:
            problems.error(name, str(error), f"annotations[{position}]")
    return file
