"""YOLO: a text file for each image, with `class x_center y_center width height` in fractions of the image."""

import posixpath
from collections import defaultdict
from functools import partial

from components.data.dataset import SUBSETS
from components.data.paths import ancestors, parts_of, suffix
from components.data.problems import Kind, Problems
from components.data.readers.image_lists import assign, listed_images
from components.data.readers.label_files import paired_text_files
from components.data.readers.layout import subset_of_folder, subset_of_image, subset_of_word
from components.data.readers.records import Labels, Record, Row, as_rows
from components.data.readers.references import ImageIndex
from components.data.readers.text import (
    Malformed,
    number,
    parse_rows,
    read_lines,
    reporting,
    shown,
    whole_number,
    with_progress,
)
from components.data.readers.yolo_classes import ClassFile, class_file_for, read_class_files
from components.data.source_files import SourceFiles

_LARGEST_FRACTION = 2.0  # beyond this a value is no overrun


def _parse_row(class_file: ClassFile, labels: dict[str, int], fields: list[str], line: int) -> Row:
    has_keypoints = len(fields) > 5 and "kpt_shape" in class_file.settings
    has_track = len(fields) == 6 and fields[5].isdecimal()  # as CVAT writes it
    if has_keypoints or has_track:
        fields = fields[:5]
    if len(fields) < 5 or len(fields) % 2 == 0:
        hint = "; separate them with spaces" if "," in fields[0] or ";" in fields[0] else ""
        raise Malformed(
            f"expected `class x_center y_center width height`, or a class and a polygon, "
            f"but found {len(fields)} fields{hint}"
        )
    index, values = whole_number(fields[0]), [number(field) for field in fields[1:]]
    if index not in class_file.classes:
        known = f"{min(class_file.classes)} to {max(class_file.classes)}"
        raise Malformed(f"unknown class {index}; {class_file.name} names {len(class_file.classes)}, numbered {known}")
    if (largest := max(map(abs, values))) > _LARGEST_FRACTION:
        raise Malformed(f"{largest:g} looks like pixels, but YOLO coordinates are fractions of the image, 0 to 1")
    label = labels[class_file.classes[index]]
    if len(values) > 4:
        return min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2]), label, False, line
    x, y, width, height = values
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2, label, False, line


def _resolve(entry: str, class_file: ClassFile, known: dict[str, str]) -> str | None:
    """The file or folder that a YAML entry means. Its start is often wrong: `../train/images`, or another machine's."""
    root = class_file.settings.get("path")
    parts = [part for part in parts_of(f"{root if isinstance(root, str) else ''}/{entry}") if part != ".."][-64:]
    for start in range(len(parts)):
        if subset_of_folder(entry) and not subset_of_folder("/".join(parts[start:])):
            break  # a missing `valid/images` is not `images`
        for folder in ancestors(class_file.name):
            if name := known.get(path := folder + "/".join(parts[start:])) or known.get(path.casefold()):
                return name
    return None


def _official_subsets(
    files: SourceFiles, class_files: list[ClassFile], label_files: set[str], problems: Problems
) -> dict[str, str]:
    """From the YAML files' entries; without any, from Darknet's `train.txt` and `valid.txt`."""
    below = defaultdict(list)
    for image in files.images:
        for folder in ancestors(image):
            below[folder.rstrip("/")].append(image)
    names = [*below, *files.ending(".txt")]
    known = {name.casefold(): name for name in names} | {name: name for name in names}  # Windows ignores case
    entries = []  # subset, a list or a folder, the file that says so
    for class_file in class_files:
        for key, value in class_file.settings.items():
            subset = subset_of_word(str(key))
            for entry in (value if isinstance(value, list) else [value]) if subset else ():
                if isinstance(entry, str) and entry not in ("", "~", "null"):
                    if name := _resolve(entry, class_file, known):
                        entries.append((subset, name, class_file.name))
                    else:
                        problems.add(Kind.NOTE, class_file.name, f"its {key} set, {shown(entry)}, is not in the source")
    if not entries:
        lists = files.called("train.txt", "val.txt", "valid.txt", "test.txt")
        lists = [name for name in lists if name not in label_files]
        entries = [(subset_of_word(posixpath.basename(name)[:-4]), name, name) for name in lists]

    index = ImageIndex(files.images if any(suffix(name) == ".txt" for _, name, _ in entries) else [])
    subsets: dict[str, str] = {}
    for subset in SUBSETS:
        for _, name, file in (entry for entry in entries if entry[0] == subset):
            images = below[name] if name in below else listed_images(files, name, index, problems)
            assign(subsets, images, subset, file, problems)
    return subsets


def read(files: SourceFiles, problems: Problems) -> Labels:
    class_files = read_class_files(files, problems)
    problems.stop_on_errors()
    if not class_files:
        cause = "the YOLO labels have no class names. Add a data.yaml with `names`, or a classes.txt with a name a line"
        problems.error("", cause)
    label_files = paired_text_files(files, problems)
    by_folder: dict[str, ClassFile] = {}
    for folder, example in {posixpath.dirname(name): name for name in label_files.values() if class_files}.items():
        with reporting(problems, folder):
            by_folder[folder] = class_file_for(example, class_files)
    problems.stop_on_errors()

    used = list({file.name: file for file in by_folder.values()}.values())
    classes = list(dict.fromkeys(name for file in used for name in file.classes.values()))
    labels = {name: label for label, name in enumerate(classes)}
    subsets = _official_subsets(files, used, set(label_files.values()), problems)
    records = []
    for image, label_file in with_progress(label_files.items()):
        with reporting(problems, label_file):
            parse = partial(_parse_row, by_folder[posixpath.dirname(label_file)], labels)
            lines = [line for line in read_lines(files, label_file) if not line[1].startswith("#")]
            rows = as_rows(parse_rows(lines, parse, label_file, problems))
            records.append(Record(image, label_file, rows, subset=subsets.get(image) or subset_of_image(image)))
    return Labels(classes, records, fractions=True, subsets=subsets)
