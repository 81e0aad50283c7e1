"""Tells text files of labels from the other text files of a dataset."""

import posixpath
import re

from components.data.problems import Problems
from components.data.readers.layout import Pairing, pair, settle
from components.data.source_files import SourceFiles

_ABOUT_THE_DATASET = re.compile(
    r"(readme.*|licen[cs]e.*|notes|classes|(class_)?names|labels|labelmap|imageclasslist|predefined_classes"
    r"|(autosplit_)?(train|trainval|val|valid|validation|test|test-dev|default)\d*)\.txt",
    re.IGNORECASE,
)


def pair_text_files(files: SourceFiles) -> Pairing:
    """A file such as `test.txt` is a label file only if there is a `test.jpg` for it."""
    pairing = pair(files.images, [name for name in files.ending(".txt") if "ImageSets/" not in name])
    orphans = [name for name in pairing.orphans if not _ABOUT_THE_DATASET.fullmatch(posixpath.basename(name))]
    return Pairing(pairing.labels, orphans, pairing.doubts)


def paired_text_files(files: SourceFiles, problems: Problems) -> dict[str, str]:
    """Each labelled image's text file."""
    return settle(pair_text_files(files), files, problems)
