"""What `lowlight predict` and `lowlight export` do, from any way of naming a model."""

import json
import logging
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tqdm import tqdm

from components.errors import UserError
from components.files import replacing, write_text
from components.serving.inputs import annotated_paths, find_files, is_media, refuse_overwriting
from components.serving.model_files import DEFAULT_CONFIDENCE, exported_beside, is_weights_file, open_detector
from components.serving.predict import Outcome, Predictor, plan_threads
from pipeline.registry.address import SCHEME
from pipeline.workspace import Workspace

log = logging.getLogger(__name__)

_STANDARD_OUTPUT = Path("-")


class SomeUnreadable(UserError):
    exit_status = 1


@contextmanager
def _model_file(model: str) -> Iterator[Path]:
    """The file behind a path, the name of a model trained in this workspace, or a registry address."""
    workspace = Workspace(Path.cwd())
    if model.startswith(SCHEME):
        from pipeline.registry.fetch import download_onnx

        with tempfile.TemporaryDirectory() as folder:
            yield download_onnx(model, Path(folder))
    elif (trained := workspace.model(model).weights).is_file() and not Path(model).is_file():
        yield trained
    elif Path(model).exists():
        yield Path(model)
    else:
        raise UserError(
            f"{model} is missing. Name a weights or ONNX file, a model that was trained in this workspace, "
            "or a registered one, as in models:/NAME@champion."
        )


def _check_confidence(confidence: float | None) -> None:
    if confidence is not None and not 0 <= confidence <= 1:
        raise UserError(f"--confidence must be between 0 and 1, not {confidence:g}")


def _summary(outcome: Outcome) -> str:
    counts = Counter(record["label"] for record in outcome.records)
    found = ", ".join(f"{count} {label}" for label, count in counts.most_common()) or "nothing found"
    frames = {record["frame"] for record in outcome.records if "frame" in record}
    # A file's name need not be valid text.
    name = str(outcome.path).encode(errors="backslashreplace").decode()
    return f"{name}: {found}" + (f", over {len(frames)} frames" if frames else "")


def predict(
    model: str, inputs: list[Path], confidence: float | None, json_file: Path | None, output: Path | None
) -> None:
    _check_confidence(confidence)
    if json_file and is_media(json_file):
        raise UserError(f"--json takes the file to write, such as boxes.json, and {json_file} names a picture or video")
    if output and output.is_file():
        raise UserError(f"--output takes a folder, and {output} is a file")
    files = find_files(inputs)
    annotated = annotated_paths(inputs, files, output) if output else {}
    workers, threads = plan_threads(files)
    with _model_file(model) as path:
        written = [json_file] if json_file and json_file != _STANDARD_OUTPUT else []
        refuse_overwriting([*annotated.values(), *written], [path, path.with_suffix(".onnx"), *files])
        detector = open_detector(path, threads)

    records, unreadable = [], 0
    outcomes = Predictor(detector, confidence, annotated, workers).run(files)
    for outcome in tqdm(outcomes, "predicting", len(files), unit="file", disable=None, leave=False):
        records += outcome.records
        if outcome.problem:
            unreadable += 1
            with tqdm.external_write_mode():
                log.warning("Could not read %s: %s", outcome.path, outcome.problem)
        elif json_file != _STANDARD_OUTPUT:
            tqdm.write(_summary(outcome))
    if unreadable == len(files) and not records:
        raise UserError("no input could be read")

    if json_file:
        text = "[" + ",".join(f"\n{json.dumps(record)}" for record in records) + "\n]\n"
        if json_file == _STANDARD_OUTPUT:
            sys.stdout.write(text)
        else:
            write_text(json_file, text)
    threshold = detector.confidence if confidence is None else confidence
    places = " and ".join(str(place) for place in (*written, output) if place)
    log.info("%d detections above confidence %g%s", len(records), threshold, places and f"; written to {places}")
    if unreadable:
        raise SomeUnreadable(f"{unreadable} of {len(files)} files could not be read. The others are done.")


def export(model: str, output: Path | None, confidence: float | None) -> None:
    _check_confidence(confidence)
    with _model_file(model) as path:
        registered = model.startswith(SCHEME)
        if not registered and not is_weights_file(path):
            raise UserError(f"{path} is not a weights file, such as outputs/goi-yolo/model.safetensors")
        target = output or (Path("model.onnx") if registered else path.with_suffix(".onnx"))
        refuse_overwriting([target], [path])
        if registered:
            if confidence is not None:
                raise UserError("a registered model is exported as it is. Give --confidence to `predict` instead.")
            content = path.read_bytes()
        else:
            from components.serving.export import export_onnx

            if confidence is None:
                evaluated = exported_beside(path, threads=1)
                confidence = evaluated.confidence if evaluated else DEFAULT_CONFIDENCE
            content = export_onnx(path, confidence)
    with replacing(target) as scratch:
        scratch.write_bytes(content)
    print(f"Wrote {target} ({len(content) / 1e6:.1f} MB)")
