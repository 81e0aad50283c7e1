"""Users' names in pictures: short enough to fit, and in an installed font that has their script."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import matplotlib
from matplotlib.font_manager import FontEntry, fontManager
from matplotlib.ft2font import FT2Font


def shortened(text: str, length: int = 28) -> str:
    """On one line, and cut in the middle, since names differ at their starts and paths at their ends."""
    text, head = "".join(character if character.isprintable() else " " for character in text), length // 2
    return text if len(text) <= length else f"{text[:head]}…{text[head + 1 - length :]}"


@cache
def _characters(file: str) -> frozenset[int]:
    # Matplotlib's list is a cache, and may outlive a font.
    return frozenset(FT2Font(file).get_charmap()) if Path(file).exists() else frozenset()


def font_for(text: str) -> FontEntry | None:
    """A plain font with every character of `text`, sans-serif if there is one."""
    plain = [font for font in fontManager.ttflist if (font.style, font.weight) == ("normal", 400)]
    plain.sort(key=lambda font: (font.name != "DejaVu Sans", "Sans" not in font.name, font.name))
    wanted = set(map(ord, text))
    # The Last Resort font has a placeholder for every character.
    return next((font for font in plain if "Last Resort" not in font.name and wanted <= _characters(font.fname)), None)


@contextmanager
def plain_text(texts: Iterable[str]) -> Iterator[None]:
    """Plots made in this block draw `texts` as they are: in any script, and `$x$` not as a formula."""
    needed = {font.name for letter in set("".join(texts)) if letter.isprintable() and (font := font_for(letter))}
    style = {"text.parse_math": False, "font.family": ["DejaVu Sans", *sorted(needed)]}
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield
