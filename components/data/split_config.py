"""The `split` section of params.yaml, and the ratio in `data.split`."""

import re
import unicodedata
from dataclasses import dataclass

from components.errors import UserError

SAME_PICTURE = 0.47  # the most alike of unrelated ExDark pictures reach 0.41
GROUP_WORDS = ("auto", "folder", "none")

_SHARE = r"\s*(\d{1,9}(?:\.\d*)?|\.\d+)\s*%?\s*"


@dataclass(frozen=True)
class SplitConfig:
    group_by: str = "auto"  # one of GROUP_WORDS, or a regular expression that finds the video in an image's name
    similarity: float = SAME_PICTURE

    def __post_init__(self) -> None:
        if not 0.4 <= self.similarity <= 1:
            raise UserError(f"split.similarity must be between 0.4 and 1, not {self.similarity}")
        try:
            re.compile(self.group_by)
        except re.error as error:
            raise UserError(
                f"split.group_by must be {', '.join(GROUP_WORDS)} or a regular expression such as '(.+)_frame', "
                f"and '{self.group_by}' is none of them: {error}"
            ) from error


def parse_ratio(text: str) -> tuple[float, ...] | None:
    """The shares of train, val and test, which add up to 1, or None for `official`."""
    plain = unicodedata.normalize("NFKC", text).strip().lower()
    if plain == "official":
        return None
    match = re.fullmatch("[:/]".join([_SHARE] * 3), plain)
    if not match:
        raise UserError(f'data.split must be "official" or train:val:test, such as "8:1:1", not "{text}"')
    parts = [float(part) for part in match.groups()]
    if not all(parts):
        raise UserError(
            f'data.split "{text}" leaves a subset empty. All three are needed: train to learn from, '
            "val to choose the checkpoint and test to report on."
        )
    return tuple(part / sum(parts) for part in parts)
