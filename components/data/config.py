import re
from dataclasses import dataclass, field

from components.errors import UserError

FORMATS = ("yolo", "coco", "voc", "exdark", "darkface")
UNLABELLED = ("auto", "background", "skip")


@dataclass(frozen=True)
class DataConfig:
    source: str = "demo"
    split: str = "8:1:1"
    format: str = "auto"  # or one of FORMATS
    unlabelled: str = "auto"  # what an image without a label file is
    attributes: dict[str, str] = field(default_factory=dict)  # each pattern's group finds the value in a name
    sha256: str | None = None  # what an archive's checksum must be

    def __post_init__(self) -> None:
        object.__setattr__(self, "source", self.source.strip())
        if not self.source:
            raise UserError("data.source is empty. Give demo, exdark, darkface, a folder, an archive or an address.")
        for key, choices in (("format", ("auto", *FORMATS)), ("unlabelled", UNLABELLED)):
            value = getattr(self, key)
            if value.strip().lower() not in choices:
                raise UserError(f"data.{key} is {value!r}, and must be one of {', '.join(choices)}.")
            object.__setattr__(self, key, value.strip().lower())
        if self.sha256 is not None and not re.fullmatch(r"[0-9a-fA-F]{64}", self.sha256):
            raise UserError(f"data.sha256 is {self.sha256!r}, and must be 64 hexadecimal digits.")
        for name, pattern in self.attributes.items():
            try:
                groups = re.compile(pattern).groups
            except re.error as error:
                raise UserError(f"data.attributes.{name} is not a regular expression: {error}.") from error
            if groups != 1:
                raise UserError(f"data.attributes.{name} needs exactly one group, as in '(cam[0-9]+)/'.")
