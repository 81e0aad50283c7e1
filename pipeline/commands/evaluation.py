"""The commands that score a model and put it to use."""

import json
from pathlib import Path
from typing import Annotated

import typer

from pipeline.commands.options import ModelName, Overrides, open_workspace

app = typer.Typer()

Confidence = Annotated[
    float | None,
    typer.Option(metavar="C", help="Keep detections above this score. By default, the best on validation, or 0.25."),
]


@app.command()
def evaluate(model: ModelName = None, overrides: Overrides = None) -> None:
    """Score trained models on validation and test, and export them."""
    workspace, params = open_workspace(overrides)
    names = params.model_names(model)
    from pipeline.stages import evaluate as stage

    for name in names:
        stage.run(workspace, params, name)


@app.command()
def score(
    truth: Annotated[Path, typer.Argument(help="A COCO annotation file.")],
    detections: Annotated[Path, typer.Argument(help="A COCO results file.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
) -> None:
    """Score any detector's COCO results, as pycocotools does."""
    from components.evaluation.coco_files import describe_scores, score_files

    scores = score_files(truth, detections)
    print(json.dumps(scores, indent=2) if as_json else describe_scores(scores))


@app.command()
def export(
    model: Annotated[str, typer.Argument(help="A weights file, a trained model's name or a models:/ address.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="By default, beside the weights.")
    ] = None,
    confidence: Confidence = None,
) -> None:
    """Write a model as fused ONNX, with its enhancer and class names."""
    from pipeline import prediction

    prediction.export(model, output, confidence)


@app.command()
def predict(
    model: Annotated[str, typer.Argument(help="A weights or ONNX file, a trained model's name or a models:/ address.")],
    inputs: Annotated[
        list[Path], typer.Argument(metavar="INPUT...", help="Images, videos and folders.", readable=False)
    ],
    confidence: Confidence = None,
    json_file: Annotated[
        Path | None, typer.Option("--json", metavar="FILE", help="Write the detections here; - prints them.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Write annotated copies into this folder.")
    ] = None,
) -> None:
    """Detect objects in images, folders and videos."""
    from pipeline import prediction

    prediction.predict(model, inputs, confidence, json_file, output)
