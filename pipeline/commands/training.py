import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from components.errors import UserError
from pipeline.commands.options import ModelName, Overrides, open_workspace
from pipeline.commands.placement import cluster_address, run_here, submit
from pipeline.workspace import Workspace

if TYPE_CHECKING:
    from pipeline.training.site import Site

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
    register: Annotated[bool, typer.Option("--register", help="Then evaluate and register the models.")] = False,
) -> None:
    """Train or resume each model, here or on a cluster."""
    workspace, params = open_workspace(overrides)
    names = params.model_names(model)
    if resume and fresh:
        raise UserError("--resume continues a run and --fresh starts over. Give one of them.")
    if resume and len(names) > 1:
        names = params.model_names(resume.rpartition("-")[0] or resume)

    def conclude(workspace: Workspace) -> None:
        if register:
            from pipeline.stages import evaluate
            from pipeline.stages import register as registering

            for name in names:
                evaluate.run(workspace, params, name)
            registering.run(workspace, params, names[0] if len(names) == 1 else None)

    def work(workspace: Workspace, site: "Site") -> None:
        from pipeline.stages import train as stage

        stage.run(workspace, site, params, names, in_process=in_process, fresh=fresh, resume=resume)
        conclude(workspace)

    if not in_process and (address := cluster_address(params)):
        words = ["train", *(names if len(names) == 1 else []), *["--fresh"] * fresh]
        submit(workspace, params, address, words + (["--resume", resume] if resume else []), overrides or [], fresh)
        conclude(workspace)
    else:
        run_here(workspace, params, overrides or [], work)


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
