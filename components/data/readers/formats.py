"""Recognises a source's format from its files."""

import re
from collections import Counter
from collections.abc import Callable

from components.data.problems import Problems
from components.data.readers import coco, darkface, exdark, voc, yolo
from components.data.readers.label_files import pair_text_files
from components.data.readers.records import Labels
from components.data.readers.yolo_classes import class_file_names
from components.data.source_files import SourceFiles
from components.errors import UserError

READERS: dict[str, Callable[[SourceFiles, Problems], Labels]] = {
    "yolo": yolo.read,
    "coco": coco.read,
    "voc": voc.read,
    "exdark": exdark.read,
    "darkface": darkface.read,
}
# How each text format's files begin.
_OPENINGS = {
    "exdark": re.compile(r"%\s*bbGt|[A-Za-z]+([ \t]+\S+){11}\s*$", re.MULTILINE),
    "darkface": re.compile(r"\d+[ \t]*(\n\s*\S+([ \t]+\S+){3}\s*$|\s*\Z)", re.MULTILINE),
    "yolo": re.compile(r"\d\S*([ \t]+\S+){4}"),
}
_SAMPLED_FILES = 50


def _spread(names: list[str]) -> list[str]:
    return names[:: len(names) // _SAMPLED_FILES + 1]


def _text_format(files: SourceFiles) -> dict[str, str]:
    """At most one of the formats that keep a text file for each image, by the vote of a sample of the files."""
    pairing = pair_text_files(files)
    names = [name for names in pairing.labels.values() for name in names] + list(pairing.doubts) or pairing.orphans
    votes: Counter[str] = Counter()
    examples = {}
    for name in _spread(names):
        opening = files.read(name).decode("utf-8-sig", errors="replace").lstrip()[:500].replace("\r", "\n")
        if found := next((key for key, pattern in _OPENINGS.items() if pattern.match(opening)), None):
            votes[found] += 1
            examples[found] = name
    if votes:
        return {(found := votes.most_common(1)[0][0]): examples[found]}
    if pairing.labels and files.called("imageclasslist.txt"):
        return {"exdark": names[0]}
    return {"yolo": names[0]} if pairing.labels and class_file_names(files) else {}


def _unrecognised(files: SourceFiles) -> UserError:
    others = files.ending(".json", ".xml", ".csv", ".txt")
    seen = f" ({others[0]} is empty, not UTF-8, or in none of these formats)" if others else ""
    return UserError(
        f"the source has {len(files.images):,} images but no labels, so nothing can be trained or scored. "
        f"Export the labels as YOLO, COCO or Pascal VOC{seen}. `lowlight predict` needs no labels."
    )


def recognise(files: SourceFiles) -> str:
    evidence = _text_format(files)
    if names := coco.coco_files(files):
        evidence["coco"] = names[0]
    if name := next((name for name in _spread(files.ending(".xml")) if voc.is_voc(files, name)), None):
        evidence["voc"] = name
    if not evidence:
        raise _unrecognised(files)
    if len(evidence) > 1:
        found = " and ".join(f"{key} ({name})" for key, name in evidence.items())
        raise UserError(
            f"the format is ambiguous: the source has labels as {found}. "
            f"Set data.format (for `inspect`, --format) to {' or '.join(evidence)}."
        )
    return next(iter(evidence))
