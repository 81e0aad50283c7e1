"""Users' own attributes of images, such as camera or weather, which become slices of the evaluation."""

import csv
import io
import re
from collections.abc import Iterator, Mapping

from components.data import limits
from components.data.paths import tidy
from components.data.problems import Kind, Problems
from components.data.readers.records import Record
from components.data.readers.references import ImageIndex
from components.data.readers.text import Malformed, read_text, reporting, shown
from components.data.source_files import SourceFiles

_IMAGE_COLUMN = re.compile(r"image|(image|file)?[ _]?(name|path)|file", re.IGNORECASE)


def _rows(text: str) -> Iterator[tuple[int, list[str]]]:
    # Spreadsheets separate with semicolons or tabs in many languages. The header row shows which.
    header = next((line for line in text.splitlines() if _IMAGE_COLUMN.search(line)), "")
    delimiter = max(",;\t", key=header.count)
    table = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for row in table:
            if any(cells := [tidy(cell) for cell in row]):
                yield table.line_num, cells
    except csv.Error as error:
        raise Malformed(f"line {table.line_num} is not valid CSV: {error}") from None


def _read_table(files: SourceFiles, name: str, index: ImageIndex, problems: Problems) -> dict[str, dict[str, str]]:
    rows = _rows(read_text(files, name, limits.LIST_BYTES))
    # Rows above the header are a title.
    header = next((cells for _, cells in rows if any(map(_IMAGE_COLUMN.fullmatch, cells))), None)
    if header is None:
        raise Malformed("it needs a header row with a column called `image`, and a column for each attribute")
    if len(set(named := list(filter(None, header)))) < len(named):
        raise Malformed("two of its columns have the same name")
    image_column = next(filter(_IMAGE_COLUMN.fullmatch, sorted(header, key=lambda cell: cell.lower() == "name")))
    found: dict[str, dict[str, str]] = {}
    for line, cells in rows:
        with reporting(problems, name, f"line {line}"):
            if any(cells[len(header) :]):
                raise Malformed(f"it has {len(cells)} cells, and the header has {len(header)}")
            values = {column: cell for column, cell in zip(header, cells, strict=False) if column and cell}
            reference = values.pop(image_column, "")
            if (image := index.find(reference, name)) is None:
                problems.add(Kind.NOTE, name, f"{shown(reference)} is not an image of the source", f"line {line}")
            elif found.setdefault(image, values) != values:
                raise Malformed(f"{image} is listed twice, with different values")
    if not found:
        raise Malformed(f"its column {image_column!r} names none of the source's images")
    return found


def add_attributes(records: list[Record], files: SourceFiles, patterns: Mapping[str, str], problems: Problems) -> None:
    """From patterns on the images' paths, and then from each `attributes.csv`."""
    for attribute, pattern in patterns.items():
        matches = [(record, match[1]) for record in records if (match := re.search(pattern, record.image))]
        if records and not matches:
            problems.error("", f"data.attributes.{attribute} matches no image. Their paths are like {records[0].image}")
        for record, value in matches:
            if value:
                record.attributes[attribute] = value
    if tables := files.called("attributes.csv"):
        index, by_image = ImageIndex(files.images), {record.image: record for record in records}
        for name in tables:
            with reporting(problems, name):
                for image, values in _read_table(files, name, index, problems).items():
                    if image in by_image:
                        by_image[image].attributes.update(values)
