"""DARK FACE: `image/<n>.png`, and `label/<n>.txt` with a count and then `x1 y1 x2 y2` for each face."""

from components.data.problems import Problems
from components.data.readers.label_files import paired_text_files
from components.data.readers.layout import subset_of_image
from components.data.readers.records import Labels, Record, Row, as_rows
from components.data.readers.text import Malformed, number, parse_rows, read_lines, reporting, with_progress
from components.data.source_files import SourceFiles


def _parse_row(fields: list[str], line: int) -> Row:
    if len(fields) != 4:
        raise Malformed(f"expected `x1 y1 x2 y2`, but found {len(fields)} fields")
    x1, y1, x2, y2 = map(number, fields)
    return x1, y1, x2, y2, 0, False, line


def read(files: SourceFiles, problems: Problems) -> Labels:
    records = []
    for image, label_file in with_progress(paired_text_files(files, problems).items()):
        with reporting(problems, label_file):
            (first, count), *lines = read_lines(files, label_file) or [(1, "0")]
            rows = parse_rows(lines, _parse_row, label_file, problems)
            if count != str(len(lines)):
                problems.error(label_file, f"expected the number of faces that follow, {len(lines)}", f"line {first}")
            records.append(Record(image, label_file, as_rows(rows), subset=subset_of_image(image)))
    return Labels(["face"], records, upright=False)
