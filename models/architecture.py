"""Which parts a detector is assembled from. Both papers' models and every ablation row are values of one type."""

from dataclasses import dataclass
from typing import Literal, get_args, get_origin, get_type_hints

STRIDES = (8, 16, 32)


@dataclass(frozen=True)
class Architecture:
    scale: Literal["n", "s"] = "n"
    enhancer: Literal["none", "sci", "zero-dce"] = "none"
    block: Literal["c2f", "simam", "pconv", "psm"] = "c2f"
    pooling: Literal["sppf", "csppf", "csppf-parallel", "aspp", "sppfcspc", "basicrfb"] = "sppf"
    neck: Literal["pan", "repgfpn"] = "pan"
    upsampler: Literal["nearest", "dysample"] = "nearest"
    beta: float = 0.25  # DySample's offset scale
    groups: int = 4  # DySample's channel groups
    attention: Literal["none", "dramit"] = "none"
    head: Literal["decoupled", "group", "conv", "emsconv", "emsconvp", "scconv"] = "decoupled"

    def __post_init__(self) -> None:
        for name, kind in get_type_hints(Architecture).items():
            if get_origin(kind) is Literal and getattr(self, name) not in get_args(kind):
                raise ValueError(f"{name} must be one of {', '.join(get_args(kind))}, not {getattr(self, name)!r}")
        if not 0 <= self.beta < float("inf"):
            raise ValueError(f"beta must be 0 or more, not {self.beta}")
        narrowest_upsampled = self.widths[1]
        if self.groups < 1 or narrowest_upsampled % self.groups:
            raise ValueError(f"groups must divide DySample's {narrowest_upsampled} channels; {self.groups} does not")

    @property
    def widths(self) -> tuple[int, int, int]:
        """Channels at strides 8, 16 and 32."""
        return (64, 128, 256) if self.scale == "n" else (128, 256, 512)


NAMED = {
    "dark-yolo": Architecture(enhancer="sci", block="psm", pooling="csppf", attention="dramit"),
    "goi-yolo": Architecture(neck="repgfpn", upsampler="dysample", head="group"),
    "yolov8n": Architecture(),
    "yolov8s": Architecture(scale="s"),
}
