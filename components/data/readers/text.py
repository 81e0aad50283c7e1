"""Lines and numbers, for every format that is plain text."""

import io
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from tqdm import tqdm

from components.data import limits
from components.data.problems import Problems
from components.data.readers.records import Row, check_box_count
from components.data.source_files import SourceFiles

Line = tuple[int, str]
Item = TypeVar("Item")
_LARGEST_NUMBER = 1e12  # sums and products of coordinates stay finite


class Malformed(Exception):
    """Something in a label file that cannot be read without guessing."""


@contextmanager
def reporting(problems: Problems, file: str, place: str = "") -> Iterator[None]:
    """Record what is malformed and carry on, so that one run shows every error."""
    try:
        yield
    except Malformed as error:
        problems.error(file, str(error), place)


def shown(value: object) -> str:
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


def number(value: object) -> float:
    try:
        if isinstance(value, bool) or not isinstance(value, str | int | float) or "_" in str(value):
            raise ValueError
        result = float(value)
    except (ValueError, OverflowError):
        hint = "; write decimals with a point" if isinstance(value, str) and "," in value else ""
        raise Malformed(f"{shown(value)} is not a number{hint}") from None
    if not math.fabs(result) < _LARGEST_NUMBER:
        raise Malformed(f"{shown(value)} is not a usable number")
    return result


def whole_number(value: object) -> int:
    result = number(value)
    if not result.is_integer():
        raise Malformed(f"{shown(value)} is not a whole number")
    return int(result)


def read_text(files: SourceFiles, name: str, limit: int = limits.LABEL_BYTES) -> str:
    content = files.read(name, limit)
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Malformed(f"line {line} is not UTF-8 text. Save the file as UTF-8") from None


def read_lines(files: SourceFiles, name: str, limit: int = limits.LABEL_BYTES) -> list[Line]:
    """The lines that are not blank, stripped, with their numbers."""
    text = read_text(files, name, limit)
    if "\0" in text:
        raise Malformed("this is not UTF-8 text. Save the file as UTF-8")
    # Files that were joined end to end keep a byte-order mark at each seam.
    lines = enumerate(io.StringIO(text.replace("\ufeff", ""), newline=None), 1)
    return [(count, stripped) for count, line in lines if (stripped := line.strip())]


def parse_rows(lines: list[Line], parse: Callable[[list[str], int], Row], file: str, problems: Problems) -> list[Row]:
    """One box a line. `parse` takes a line's fields and its number."""
    check_box_count(len(lines), file)
    rows = []
    for count, line in lines:
        try:
            rows.append(parse(line.split(), count))
        except Malformed as error:
            problems.error(file, str(error), f"line {count}")
    return rows


def with_progress(items: Iterable[Item]) -> Iterable[Item]:
    return tqdm(items, "Reading labels", unit=" files", disable=None, delay=1, leave=False)
