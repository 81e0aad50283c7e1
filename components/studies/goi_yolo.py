"""The tables of the GOI-YOLO paper, with its figures as printed, but in percent."""

from dataclasses import replace
from functools import partial
from typing import Any

from components.studies.study import Paper, Row, Study
from models.architecture import NAMED, Architecture

_study = partial(Study, paper=Paper("GOI-YOLO", epochs=400, batch_size=32))
_BASE, _FULL = NAMED["yolov8n"], NAMED["goi-yolo"]
_MODULES = {"repGFPN": "neck", "DySample": "upsampler", "GConv": "head"}
_ALL_COLUMNS = ("map50", "map50_95", "parameters", "gflops", "fps")
_FPS = "The paper's FPS are of an RTX 4060 Ti, so compare only the order of the rows."


def _changed(**parts: Any) -> Architecture:
    return replace(_FULL, **parts)


def _ablation(label: str, *printed: float) -> Row:
    parts = {part: getattr(_FULL, part) for module, part in _MODULES.items() if module in label}
    return Row(label, replace(_BASE, **parts), printed)


STUDIES = (
    _study(
        "goi-beta",
        "DySample's offset scale",
        table=1,
        columns=("map50",),
        baseline="beta 0.25",
        rows=tuple(
            Row(f"beta {beta}", _changed(beta=beta), (map50,))
            for beta, map50 in {0.1: 69.4, 0.2: 69.0, 0.25: 71.2, 0.3: 69.2, 0.5: 70.2}.items()
        ),
    ),
    _study(
        "goi-groups",
        "DySample's groups",
        table=2,
        columns=("map50",),
        baseline="groups 4",
        rows=tuple(
            Row(f"groups {groups}", _changed(groups=groups), (map50,))
            for groups, map50 in {1: 69.2, 4: 71.2, 8: 68.6}.items()
        ),
    ),
    _study(
        "goi-heads",
        "Detection heads",
        table=3,
        columns=_ALL_COLUMNS[:4],
        baseline="Baseline",
        rows=(
            Row("Baseline", _changed(head="decoupled"), (70.1, 44.1, 3.26, 8.4)),
            Row("1×1 + 3×3", _changed(head="conv"), (70.1, 43.3, 3.41, 7.1)),
            Row("EMSConv", _changed(head="emsconv"), (69.2, 43.7, 2.90, 6.2)),
            Row("EMSConvP", _changed(head="emsconvp"), (69.1, 43.3, 3.17, 6.7)),
            Row("ScConv", _changed(head="scconv"), (68.2, 41.6, 2.79, 6.0)),
            Row("GConv", _FULL, (71.2, 44.1, 2.68, 5.9)),
        ),
        notes=(
            "Every row has repGFPN and DySample; the baseline has YOLOv8's own head.",
            "The paper's SCNet is built as ScConv, which its parameter count fits.",
        ),
    ),
    _study(
        "goi-comparison",
        "Detectors, with their speed",
        table=4,
        columns=_ALL_COLUMNS,
        baseline="YOLOv8n",
        rows=(
            Row("YOLOv5n", None, (65.7, 39.7, 2.50, 7.2, 212)),
            Row("YOLOv5s", None, (70.8, 43.6, 9.12, 24.0, 158)),
            Row("YOLOv7-T", None, (69.6, 40.0, 6.03, 13.1, 161)),
            Row("YOLOv8n", _BASE, (69.1, 43.5, 3.01, 8.2, 263)),
            Row("YOLOv8s", NAMED["yolov8s"], (71.1, 44.9, 11.13, 28.6, 158)),
            Row("YOLOv9-T", None, (69.7, 44.1, 1.97, 7.6, 227)),
            Row("YOLOv10n", None, (67.4, 42.0, 2.69, 8.3, 289)),
            Row("TOOD", None, (64.3, 44.4, 32.044, 199, 69)),
            Row("GOI-YOLO", _FULL, (71.2, 44.1, 2.68, 5.9, 290)),
        ),
        kind="comparison",
        notes=(_FPS, "The paper swaps the letters N and S of YOLOv5 and YOLOv8. Rows are named here by their size."),
    ),
    _study(
        "goi-ablation",
        "GOI-YOLO's ablation",
        table=5,
        columns=_ALL_COLUMNS,
        baseline="Baseline",
        rows=(
            _ablation("Baseline", 69.1, 43.5, 3.01, 8.2, 263),
            _ablation("repGFPN", 70.4, 43.8, 3.26, 8.4, 277),
            _ablation("DySample", 68.9, 43.1, 3.02, 8.2, 285),
            _ablation("GConv", 69.0, 43.0, 2.42, 5.8, 294),
            _ablation("DySample + GConv", 68.7, 43.1, 2.43, 5.7, 256),
            _ablation("repGFPN + GConv", 70.1, 43.6, 2.67, 5.9, 192),
            _ablation("repGFPN + DySample", 70.1, 44.1, 3.26, 8.4, 287),
            _ablation("repGFPN + DySample + GConv", 71.2, 44.1, 2.68, 5.9, 290),
        ),
        notes=(_FPS,),
    ),
)
