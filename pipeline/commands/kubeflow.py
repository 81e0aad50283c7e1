"""The command that compiles or submits the Kubeflow pipeline."""

from pathlib import Path
from typing import Annotated

import typer

from components.errors import UserError
from pipeline.commands.options import Overrides, open_workspace

app = typer.Typer()


@app.command()
def kubeflow(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Compile the pipeline to this YAML file.")
    ] = None,
    host: Annotated[
        str | None, typer.Option(metavar="URL", help="Start a run on the Kubeflow Pipelines at this address.")
    ] = None,
    image: Annotated[
        str, typer.Option(metavar="NAME", help="The image that the steps run in; give the RayJob's.")
    ] = "lowlight:0.1.0",
    experiment: Annotated[str, typer.Option(metavar="NAME", help="Kubeflow's experiment for the run.")] = "lowlight",
    overrides: Overrides = None,
) -> None:
    """Compile or submit this workspace's Kubeflow pipeline."""
    if not output and not host:
        raise UserError("Give --output FILE to compile the pipeline, or --host URL to start a run.")
    if host and not host.startswith(("http://", "https://")):
        raise UserError("--host takes an http:// or https:// address, such as http://127.0.0.1:8888.")
    workspace, params = open_workspace(overrides)
    if output and output.suffix not in (".yaml", ".yml"):
        raise UserError(f"--output takes a name that ends in .yaml, not {output}.")
    if output and output.name in ("params.yaml", "dvc.yaml"):
        raise UserError(f"{output.name} is a workspace's own file. Give --output another name.")
    from pipeline.cluster.remote import shared_settings
    from pipeline.kubeflow.inputs import pipeline_inputs, template_of
    from pipeline.kubeflow.template_address import split_address

    inputs = pipeline_inputs(params, shared_settings(workspace.root))
    from pipeline.kubeflow.backend import start_run, write_pipeline
    from pipeline.kubeflow.definition import build_pipeline

    namespace, _ = split_address(template := template_of(params))
    pipeline = build_pipeline(image, params.models, inputs)
    if output:
        write_pipeline(pipeline, output)
        print(f"The pipeline is in {output}")
    if host:
        start_run(pipeline, inputs._asdict(), host, namespace, experiment)
    print(f"It trains {', '.join(params.models)} on {params.data.source}, in copies of {template}")
