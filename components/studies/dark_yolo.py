"""The tables of the Dark-YOLO paper, with its figures as printed."""

from dataclasses import replace
from functools import partial
from typing import Any

from components.lighting import Condition
from components.studies.study import DARK_FACE, Paper, Row, Study
from models.architecture import NAMED, Architecture

_study = partial(Study, paper=Paper("Dark-YOLO", epochs=200, batch_size=16))
_BASE, _FULL = NAMED["yolov8n"], NAMED["dark-yolo"]
_MODULES = {"S": "enhancer", "C": "pooling", "P": "block", "D": "attention"}
_ALL_COLUMNS = ("map50", "map50_95", "size_mb", "gflops", "parameters")
_ZERO_DCE = "The paper's Zero-DCE is built as Zero-DCE++, which its parameter count fits."
_WITH_SCI = "Every row has SCI in front: the paper's first row here is row S of its ablation."


def _with_sci(**parts: Any) -> Architecture:
    return Architecture(enhancer="sci", **parts)


def _ablation(letters: str, *printed: float) -> Row:
    parts = {_MODULES[letter]: getattr(_FULL, _MODULES[letter]) for letter in letters}
    return Row("+".join(letters) or "Base", replace(_BASE, **parts), printed)


def _lighting(kind: str, table: int, map50s: dict[float, float]) -> Study:
    rows = tuple(
        Row(f"{kind} {value}", _FULL, (map50, 100 * map50 / map50s[1.0]), condition=Condition(**{kind: value}))
        for value, map50 in map50s.items()
    )
    note = "Each seed's one model is scored under every condition. The paper's share is worked out from its mAP50."
    title, columns = f"Dark-YOLO under each {kind}", ("map50", "kept")
    return _study(f"dark-{kind}", title, table=table, columns=columns, baseline=f"{kind} 1.0", rows=rows, notes=(note,))


# mAP50 and mAP50-95 in Tables 10, 11 and 12; then MB, GFLOPs and millions of parameters.
_COMPARED: dict[str, tuple[float | None, ...]] = {
    "SSD": (54.8, 24.8, 51.6, 23.1, 32.3, 11.6, None, None, None),
    "YOLOv3-tiny": (59.2, 33.0, 52.5, 30.9, 32.7, 11.9, 23.2, 18.9, 12.10),
    "YOLOv5n": (69.0, 42.1, 60.8, 34.9, 46.0, 19.7, 5.3, 7.1, 2.51),
    "YOLOv8n": (68.3, 41.7, 57.3, 33.5, 46.8, 20.6, 5.9, 8.1, 3.01),
    "YOLOv9": (58.9, 37.1, 61.9, 38.4, 43.3, 18.4, 6.5, 11.7, 2.81),
    "YOLOv10n": (55.5, 33.6, 57.8, 34.9, 41.0, 17.7, 5.7, 8.3, 2.69),
    "YOLOF": (63.6, 35.8, 60.1, 34.4, 42.2, 15.4, None, None, None),
    "SCI + YOLOv11n": (68.3, 43.0, 58.8, 35.1, 47.9, 21.6, 5.5, 6.3, 2.58),
    "SCI + RT-DETR": (68.6, 42.5, 62.2, 34.9, 48.6, 21.5, 86.0, None, 41.96),
    "SCI + MobileNetv3": (63.1, 37.9, 54.6, 31.7, 41.1, 17.1, 5.0, 5.7, 2.35),
    "SCI + YOLOv5n": (70.1, 43.7, 60.9, 34.8, 47.6, 20.0, 5.3, 7.1, 2.51),
    "Zero-DCE + YOLOv3": (68.0, 43.6, 58.7, 35.2, 48.6, 21.7, 147.4, None, 44.50),
    "IA-YOLO": (67.8, 43.4, 60.8, 38.6, 48.9, 21.7, 156.2, None, 62.31),
    "IAT": (66.5, 42.1, 57.8, 34.9, 47.2, 19.6, 173.7, None, 57.49),
    "LOL-YOLO": (68.3, 42.3, 57.3, 34.7, 46.8, 20.9, 11.2, 20.6, 5.66),
    "Dark-YOLO": (71.3, 44.2, 62.2, 37.2, 49.1, 21.9, 5.7, 7.5, 2.75),
}


def _comparison(name: str, title: str, table: int, **where: Any) -> Study:
    first = 2 * (table - 10)
    rows = tuple(
        Row(label, NAMED.get(label.lower()), printed[first : first + 2] + printed[6:])
        for label, printed in _COMPARED.items()
    )
    return _study(
        name, title, table=table, columns=_ALL_COLUMNS, baseline="YOLOv8n", rows=rows, kind="comparison", **where
    )


STUDIES = (
    _study(
        "dark-enhancers",
        "Enhancers in front of YOLOv8n",
        table=2,
        columns=("map50", "all_parameters"),
        baseline="YOLOv8n",
        rows=(
            Row("YOLOv8n", _BASE, (68.3, 3.01)),
            Row("+ Zero-DCE++", Architecture(enhancer="zero-dce"), (68.5, 3.02)),
            Row("+ RUAS", None, (68.4, 4.62)),
            Row("+ SCI", _with_sci(), (68.6, 3.01)),
        ),
        notes=(_ZERO_DCE, "RUAS is not built: its 3,438 parameters cannot explain the paper's row."),
    ),
    _study(
        "dark-quality",
        "Image quality of the enhancers",
        table=3,
        columns=("psnr", "ssim"),
        baseline="No enhancer",
        rows=(
            Row("No enhancer", _BASE, (None, None)),
            Row("Zero-DCE++", Architecture(enhancer="zero-dce"), (23.13, 0.72)),
            Row("RUAS", None, (21.67, 0.71)),
            Row("EnlightenGAN", None, (20.77, 0.68)),
            Row("SCI", _with_sci(), (24.51, 0.74)),
        ),
        kind="enhancers",
        notes=(_ZERO_DCE,),
    ),
    _lighting("gamma", 4, {0.5: 72.6, 1.0: 71.3, 1.5: 58.8, 2.0: 39.1}),
    _lighting("contrast", 5, {0.4: 34.6, 0.6: 47.6, 0.8: 60.8, 1.0: 71.3}),
    _study(
        "dark-psm",
        "PSM and its two halves",
        table=6,
        columns=("map50", "map50_95", "parameters"),
        baseline="C2f",
        rows=(
            Row("C2f", _with_sci(), (68.6, 42.5, 3.01)),
            Row("SimAM", _with_sci(block="simam"), (69.1, 43.0, 3.01)),
            Row("PConv", _with_sci(block="pconv"), (69.2, 42.4, 2.61)),
            Row("PSM", _with_sci(block="psm"), (70.0, 42.7, 2.61)),
        ),
        notes=(_WITH_SCI,),
    ),
    _study(
        "dark-pooling",
        "Pooling blocks",
        table=7,
        columns=("map50", "map50_95", "gflops", "parameters"),
        baseline="SPPF",
        rows=(
            Row("SPPF", _with_sci(), (68.6, 42.5, 8.1, 3.01)),
            Row("ASPP", _with_sci(pooling="aspp"), (67.0, 41.6, 9.7, 5.07)),
            Row("SPPFCSPC", _with_sci(pooling="sppfcspc"), (69.1, 43.1, 9.4, 4.61)),
            Row("BasicRFB", _with_sci(pooling="basicrfb"), (68.6, 42.5, 8.2, 3.17)),
            Row("CSPPF", _with_sci(pooling="csppf"), (69.7, 43.2, 8.2, 3.10)),
        ),
        notes=(_WITH_SCI,),
    ),
    _study(
        "dark-batch-size",
        "Batch sizes",
        table=8,
        columns=("map50",),
        baseline="YOLOv8n, batch 16",
        rows=(
            Row("YOLOv8n, batch 4", _BASE, (68.1,), batch_size=4),
            Row("YOLOv8n, batch 8", _BASE, (68.6,), batch_size=8),
            Row("YOLOv8n, batch 16", _BASE, (68.3,), batch_size=16),
            Row("Dark-YOLO, batch 4", _FULL, (71.2,), batch_size=4, against="YOLOv8n, batch 4"),
            Row("Dark-YOLO, batch 8", _FULL, (71.2,), batch_size=8, against="YOLOv8n, batch 8"),
            Row("Dark-YOLO, batch 16", _FULL, (71.3,), batch_size=16),
        ),
    ),
    _study(
        "dark-ablation",
        "Dark-YOLO's ablation",
        table=9,
        columns=_ALL_COLUMNS,
        baseline="Base",
        rows=(
            _ablation("", 68.3, 41.7, 5.96, 8.1, 3.008),
            _ablation("S", 68.6, 42.5, 5.96, 8.1, 3.008),
            _ablation("SC", 69.7, 43.2, 6.14, 8.2, 3.106),
            _ablation("SP", 70.0, 42.7, 5.50, 6.9, 2.609),
            _ablation("SD", 70.1, 43.4, 6.30, 8.5, 3.045),
            _ablation("SCP", 70.2, 43.3, 5.60, 7.0, 2.708),
            _ablation("SCD", 70.1, 43.7, 6.50, 8.6, 3.143),
            _ablation("SPD", 70.7, 43.5, 5.61, 7.4, 2.647),
            _ablation("SCPD", 71.3, 44.2, 5.70, 7.5, 2.745),
        ),
        notes=("S, C, P and D are SCI, CSPPF, PSM and D-RAMiT.",),
    ),
    _comparison("dark-comparison", "Detectors, split 8:1:1", 10),
    _comparison("dark-comparison-622", "Detectors, split 6:2:2", 11, split="6:2:2"),
    _comparison("dark-comparison-faces", "Face detectors", 12, split=None, dataset=DARK_FACE),
)
