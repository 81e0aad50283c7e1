"""ExDark: `ExDark/<class>/<image>`, `ExDark_Annno/<class>/<image>.txt` and `imageclasslist.txt`."""

from components.data import limits
from components.data.dataset import SUBSETS
from components.data.problems import Kind, Problems
from components.data.readers.label_files import paired_text_files
from components.data.readers.layout import stem_of
from components.data.readers.records import Labels, Record, Row, as_rows, relabel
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
from components.data.source_files import SourceFiles

CLASSES = ("Bicycle", "Boat", "Bottle", "Bus", "Car", "Cat", "Chair", "Cup", "Dog", "Motorbike", "People", "Table")
LIGHTING = ("Low", "Ambient", "Object", "Single", "Weak", "Strong", "Screen", "Window", "Shadow", "Twilight")
PLACES = ("Indoor", "Outdoor")
_LABELS = {name.lower(): label for label, name in enumerate(CLASSES)}


def _parse_row(fields: list[str], line: int) -> Row:
    if len(fields) not in (5, 12):
        raise Malformed(f"expected `class left top width height` and seven more fields, but found {len(fields)} in all")
    if fields[0].lower() not in _LABELS:
        raise Malformed(f"unknown class {shown(fields[0])}; ExDark has {', '.join(CLASSES)}")
    left, top, width, height = map(number, fields[1:5])
    return left, top, left + width, top + height, _LABELS[fields[0].lower()], False, line


def _coded(field: str, names: tuple[str, ...], column: str) -> str:
    if not 1 <= (code := whole_number(field)) <= len(names):
        raise Malformed(f"{column} is {code}, and must be 1 to {len(names)}")
    return names[code - 1]


def _apply_list(records: list[Record], files: SourceFiles, name: str, problems: Problems) -> None:
    """The list's extensions differ from the files', so rows are joined by stem."""
    rows: dict[str, tuple[str, str, str]] = {}
    for count, line in read_lines(files, name, limits.LIST_BYTES):
        if "|" in line or line.lower().split()[0] == "name":
            continue
        with reporting(problems, name, f"line {count}"):
            if len(fields := line.split()) != 5:
                raise Malformed(f"expected `name class lighting place set`, but found {len(fields)} fields")
            columns = zip(fields[2:], (LIGHTING, PLACES, SUBSETS), ("lighting", "place", "set"), strict=True)
            lighting, place, subset = (_coded(*column) for column in columns)
            if rows.setdefault(stem_of(fields[0]), (lighting, place, subset)) != (lighting, place, subset):
                raise Malformed(f"{fields[0]} is listed twice, differently")
    for record in records:
        if row := rows.get(stem_of(record.image)):
            record.attributes.update(lighting=row[0], place=row[1])
            record.subset = row[2]
        else:
            problems.add(Kind.NOTE, record.image, f"it is not in {name}, so it has no lighting, place or official set")
    if absent := sorted(rows.keys() - set(map(stem_of, files.images))):
        problems.add(Kind.NOTE, name, f"{len(absent):,} of its images, such as {absent[0]}, are not in the source")


def read(files: SourceFiles, problems: Problems) -> Labels:
    records = []
    for image, label_file in with_progress(paired_text_files(files, problems).items()):
        with reporting(problems, label_file):
            lines = [line for line in read_lines(files, label_file) if not line[1].startswith("%")]
            records.append(Record(image, label_file, as_rows(parse_rows(lines, _parse_row, label_file, problems))))

    lists = files.called("imageclasslist.txt")
    if not lists:
        problems.add(Kind.NOTE, "imageclasslist.txt", "it is missing, so there is no lighting, place or official split")
    for name in lists[:1]:
        with reporting(problems, name):
            _apply_list(records, files, name, problems)

    present = sorted({int(label) for record in records for label in record.rows[:, 4]})
    relabel(records, [present.index(label) if label in present else -1 for label in range(len(CLASSES))])
    classes, category_ids = [CLASSES[label] for label in present], [label + 1 for label in present]
    return Labels(classes, records, category_ids, upright=False, short_names=True)
