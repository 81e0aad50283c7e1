"""Everything that is wrong or notable in a dataset, each with its place."""

from collections import Counter
from dataclasses import dataclass
from enum import Enum

from components.errors import UserError

_SHOWN_ERRORS = 10


class Kind(Enum):
    """The value says what happened and what was done about it. Only ERROR stops a run."""

    ERROR = "errors"
    UNREADABLE_IMAGE = "unreadable images, left out"
    MISSING_IMAGE = "labels without an image, left out"
    UNLABELLED_IMAGE = "images without labels, left out"
    SKIPPED_FILE = "other files, left out"
    FLAT_BOX = "boxes with no area, dropped"
    OUTSIDE_BOX = "boxes outside the image, dropped"
    CLIPPED_BOX = "boxes that overrun the image, clipped"
    REVERSED_BOX = "boxes with their corners reversed, put in order"
    REPEATED_BOX = "repeated boxes, kept"
    NO_LABEL_FILE = "images without a label file, kept as background"
    BACKGROUND = "images with no boxes, kept as background"
    DUPLICATE = "pairs that are the same picture, kept"
    NOTE = "notes"

    @property
    def heading(self) -> str:
        return self.value.capitalize()


@dataclass(frozen=True, slots=True)
class Problem:
    kind: Kind
    file: str
    place: str  # "line 3", "annotations[17]" or nothing
    cause: str

    def __str__(self) -> str:
        text = ", ".join(filter(None, (self.file, self.place)))
        text = ": ".join(filter(None, (text, self.cause)))
        # Names come from users' files, and must not steer a terminal.
        return text if text.isprintable() else repr(text)[1:-1]


class DatasetError(UserError):
    """A dataset that cannot be used. The message shows the first errors, and `problems` holds them all."""

    def __init__(self, problems: "Problems") -> None:
        errors = problems.of(Kind.ERROR)
        lines = [str(error) for error in errors[:_SHOWN_ERRORS]]
        if len(errors) > _SHOWN_ERRORS:
            lines.append(f"... and {len(errors) - _SHOWN_ERRORS:,} more. `lowlight inspect` lists them all.")
        if len(errors) > 1:
            lines.insert(0, f"the dataset has {len(errors):,} errors:")
        super().__init__("\n  ".join(lines))
        self.problems = problems


class Problems:
    def __init__(self) -> None:
        self._found: list[Problem] = []

    def add(self, kind: Kind, file: str, cause: str = "", place: str = "") -> None:
        self._found.append(Problem(kind, file, place, cause))

    def error(self, file: str, cause: str, place: str = "") -> None:
        self.add(Kind.ERROR, file, cause, place)

    def of(self, kind: Kind) -> list[Problem]:
        return [problem for problem in self._found if problem.kind is kind]

    def counts(self) -> dict[Kind, int]:
        """For the kinds that occur, gravest first."""
        counted = Counter(problem.kind for problem in self._found)
        return {kind: counted[kind] for kind in Kind if counted[kind]}

    def stop_on_errors(self) -> None:
        if Kind.ERROR in self.counts():
            raise DatasetError(self)

    def tally(self) -> list[str]:
        return [f"  {kind.heading}: {count:,}" for kind, count in self.counts().items()]

    def listing(self) -> str:
        """Every problem, a line each, under the heading of its kind."""
        lines = []
        for kind, count in self.counts().items():
            lines.append(f"{kind.heading}: {count:,}")
            lines.extend(f"  {problem}" for problem in self.of(kind))
        return "".join(f"{line}\n" for line in lines)
