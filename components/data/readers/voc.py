"""Pascal VOC: an XML file for each image, with corners in pixels."""

import posixpath
import re
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from components.data import limits
from components.data.paths import parts_of, tidy
from components.data.problems import Kind, Problems
from components.data.readers.image_lists import assign, listed_images
from components.data.readers.layout import Pairing, pair, settle, subset_of_image, subset_of_word
from components.data.readers.records import Labels, Record, Row, as_rows, check_box_count, enclosing, relabel
from components.data.readers.references import ImageIndex
from components.data.readers.text import Malformed, number, read_lines, reporting, with_progress
from components.data.source_files import SourceFiles

_ROOT = re.compile(rb"<annotation[\s>/]")
# `trainval` comes last, so that it only takes what `train` and `val` have left.
_LISTS = ("train", "val", "valid", "validation", "test", "trainval")


def is_voc(files: SourceFiles, name: str) -> bool:
    return bool(_ROOT.search(files.read(name, limits.LIST_BYTES)[:4096].replace(b"\0", b"")))


def _refuse_entities(*_: object) -> NoReturn:
    raise Malformed("it declares XML entities, which are not read")


def _parse(content: bytes) -> tuple[Element, dict[Element, int]]:
    """The root, and the line on which each object starts."""
    builder, parser, lines = TreeBuilder(), expat.ParserCreate(), {}

    def start(tag: str, attributes: dict[str, str]) -> None:
        element = builder.start(tag, attributes)
        if tag == "object":
            lines[element] = parser.CurrentLineNumber

    parser.StartElementHandler, parser.EndElementHandler = start, builder.end
    parser.CharacterDataHandler, parser.EntityDeclHandler = builder.data, _refuse_entities
    parser.buffer_text = True
    try:
        parser.Parse(content, True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise Malformed(f"it is not well-formed XML in UTF-8: {error}") from None
    root = builder.close()
    if root.tag != "annotation":
        raise Malformed(f"expected Pascal VOC's <annotation>, but found <{root.tag}>")
    return root, lines


def _text(element: Element, tag: str) -> str:
    if not (text := (element.findtext(tag) or "").strip()):
        raise Malformed(f"<{element.tag}> has no <{tag}>")
    return text


def _parse_object(element: Element, line: int, labels: dict[str, int]) -> Row:
    # Only direct children count: a person's <part> has a name and a box of its own.
    if len(boxes := element.findall("bndbox")) != 1:
        raise Malformed(f"<object> has {len(boxes)} <bndbox> elements, and needs one")
    x1, y1, x2, y2 = (number(_text(boxes[0], tag)) for tag in ("xmin", "ymin", "xmax", "ymax"))
    turns = (item.findtext("value") for item in element.iter("attribute") if item.findtext("name") == "rotation")
    corners = enclosing((x1, y1, x2, y2), number(next(turns, 0)))
    return *corners, labels.setdefault(tidy(_text(element, "name")), len(labels)), False, line


def _read_record(files: SourceFiles, image: str, name: str, labels: dict[str, int], problems: Problems) -> Record:
    # Files are often saved with a blank line above the declaration, which XML forbids.
    content = files.read(name)
    skipped = content[: len(content) - len(content.lstrip())]
    root, lines = _parse(content[len(skipped) :])
    check_box_count(len(lines), name)
    rows = []
    for element, line in lines.items():
        line += skipped.count(b"\n")
        with reporting(problems, name, f"line {line}"):
            rows.append(_parse_object(element, line, labels))
    width, height = (round(number((root.findtext(f"size/{tag}") or "").strip() or 0)) for tag in ("width", "height"))
    return Record(image, name, as_rows(rows), (width, height) if width > 0 and height > 0 else None)


def _pair(files: SourceFiles, index: ImageIndex, problems: Problems) -> dict[str, str]:
    """By file name, because <filename> is often stale. It serves only for a file that has no namesake."""
    pairing, orphans = pair(files.images, files.ending(".xml")), []
    for name in pairing.orphans:
        if not is_voc(files, name):
            problems.add(Kind.SKIPPED_FILE, name, "it is not a Pascal VOC annotation")
            continue
        with reporting(problems, name):
            reference = _parse(files.read(name).lstrip())[0].findtext("filename") or ""
            image = index.find(posixpath.basename("/".join(parts_of(reference.strip()))), name)
            if image and image not in pairing.labels:
                pairing.labels[image] = [name]
            else:
                orphans.append(name)
    return settle(Pairing(pairing.labels, orphans, pairing.doubts), files, problems)


def _official_subsets(files: SourceFiles, index: ImageIndex, problems: Problems) -> dict[str, str]:
    subsets: dict[str, str] = {}
    for word in _LISTS:
        for name in files.called(f"{word}.txt"):
            if posixpath.basename(posixpath.dirname(name)).lower() in ("main", "imagesets"):
                images = listed_images(files, name, index, problems)
                images = [image for image in images if word != "trainval" or image not in subsets]
                assign(subsets, images, subset_of_word(word) or word, name, problems)
    return subsets


def _declared_classes(files: SourceFiles, problems: Problems) -> list[str]:
    """From CVAT's `labelmap.txt`, whose lines are `name:colour:parts:actions`."""
    classes = []
    for name in files.called("labelmap.txt"):
        with reporting(problems, name):
            classes += [tidy(line.rsplit(":", 3)[0]) for _, line in read_lines(files, name) if not line.startswith("#")]
    return classes


def read(files: SourceFiles, problems: Problems) -> Labels:
    index = ImageIndex(files.images)
    subsets = _official_subsets(files, index, problems)
    labels: dict[str, int] = {}
    records = []
    for image, name in with_progress(_pair(files, index, problems).items()):
        with reporting(problems, name):
            records.append(_read_record(files, image, name, labels, problems))
            records[-1].subset = subsets.get(image) or subset_of_image(image)

    declared = _declared_classes(files, problems)
    classes = [name for name in dict.fromkeys(declared) if name != "background" or name in labels]
    if not declared:
        classes = sorted(labels)
    elif unknown := {labels[name]: name for name in labels.keys() - set(classes)}:
        for record in records:
            for label, line in record.rows[:, [4, 6]].astype(int).tolist():
                if label in unknown:
                    cause = f"unknown class {unknown[label]!r}; labelmap.txt does not name it"
                    problems.error(record.label_file, cause, f"line {line}")
    positions = {name: label for label, name in enumerate(classes)}
    relabel(records, [positions.get(name, -1) for name in labels])
    return Labels(classes, records, subsets=subsets)
