import json
from pathlib import Path
from typing import Annotated

import typer

from pipeline.commands.options import ModelName, Overrides, open_workspace

app = typer.Typer()


@app.command()
def train(
    model: ModelName = None,
    overrides: Overrides = None,
    in_process: Annotated[bool, typer.Option("--in-process", help="Run the same loop without Ray.")] = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Start over, whatever checkpoints there are.")] = False,
    resume: Annotated[
        str | None, typer.Option(metavar="RUN", help="Continue this run, although code or parameters have changed.")
    ] = None,
) -> None:
    """Train each model, continuing from its checkpoint if there is one."""
    workspace, params = open_workspace(overrides)
    from pipeline.stages import train as stage

    stage.run(workspace, params, model, in_process=in_process, fresh=fresh, resume=resume)


@app.command()
def summary(
    name: Annotated[str, typer.Argument(help="A built-in model, or a variant of the params.yaml in this folder.")],
    classes: Annotated[int, typer.Option(min=1, max=100_000, help="How many classes it detects.")] = 12,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Count the parameters and GFLOPs of a fused network at 640 px."""
    from models.architecture import NAMED
    from pipeline.params import Params, load_params

    own = name.lower() not in NAMED and Path("params.yaml").exists()
    architecture = (load_params(Path("params.yaml"), []) if own else Params()).architecture(name)

    from dataclasses import asdict

    from models.complexity import complexity
    from models.detector import Detector

    counts = complexity(Detector(architecture, classes), 640)
    if as_json:
        print(json.dumps({"name": name, "classes": classes, **counts._asdict(), "architecture": asdict(architecture)}))
        return
    print(f"{name}, fused, {classes} classes, 640 px")
    print(f"  {', '.join(f'{part} {choice}' for part, choice in asdict(architecture).items())}")
    print(f"  parameters  {counts.parameters:,}\n  GFLOPs      {counts.gflops:.2f}")
    if counts.enhancer_parameters:
        print(f"  The enhancer adds {counts.enhancer_parameters:,} parameters and {counts.enhancer_gflops:.2f} GFLOPs.")
