import numpy as np
import pytest

from components.serving.drawing import class_colour, draw_boxes
from components.serving.fonts import font_for

BLACK = np.zeros((100, 160, 3), np.uint8)


def captioned(text, box=(20, 30, 90, 80)):
    return draw_boxes(BLACK, [box], [text], [2])


def test_a_box_is_drawn_on_a_copy():
    drawn = captioned("")
    rows, columns = drawn.any(2).nonzero()
    assert (columns.min(), rows.min(), columns.max(), rows.max()) == (20, 30, 90, 80)
    assert tuple(drawn[50, 20]) == class_colour(2)
    assert not BLACK.any()


def test_a_caption_in_a_corner_stays_in_the_picture():
    assert captioned("bicycle 0.91", (155, 0, 159, 50))[:13, 110:150].any(2).mean() > 0.8


@pytest.mark.parametrize("names", ["éñ", "дж", "人猫"])
def test_other_scripts_are_drawn_as_themselves(names):
    if font_for(names) is None:
        pytest.skip(f"no installed font has {names}")
    assert len({captioned(name).tobytes() for name in (*names, "?")}) == 3
