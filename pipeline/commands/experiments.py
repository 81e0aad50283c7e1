from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from components.errors import UserError
from pipeline.commands.options import Overrides, open_workspace
from pipeline.commands.placement import cluster_address, run_here, submit
from pipeline.environment import job_name

app = typer.Typer()


@app.command()
def tune(
    search: Annotated[str | None, typer.Argument(help="One of tune.searches. Without it, they are listed.")] = None,
    overrides: Overrides = None,
    apply: Annotated[bool, typer.Option("--apply", help="Write the winner into params.yaml.")] = False,
) -> None:
    """Search for the best settings, or continue a search."""
    workspace, params = open_workspace(overrides)
    if search is None:
        for name, declared in map(params.tune.search, params.tune.searches):
            print(f"{name:14}{declared.method:8}{declared.model}: {', '.join(declared.space)}")
        return
    name, settings = params.tune.search(search)[0], overrides or []
    if apply and job_name():
        raise UserError("A job cannot change your params.yaml. Run `lowlight tune --apply` with cluster.address set.")
    if address := cluster_address(params):
        submit(workspace, params, address, ["tune", name], settings, again=not apply)  # failed points are retried
    else:
        from pipeline.stages import tune as stage

        run_here(workspace, params, settings, partial(stage.run, params=params, name=name, overrides=settings))
    if apply:
        from pipeline.tuning.winner import apply_winner

        model, shared = apply_winner(workspace, params, name)
        print(f"params.yaml now holds the winner as {model}; `dvc repro` takes it.")
        if shared:
            print(f"These have changed for every model: {', '.join(shared)}.")
    elif not job_name():
        print("To write the winner into params.yaml instead, repeat the search's command with --apply.")


@app.command()
def study(
    name: Annotated[str | None, typer.Argument(help="A table of either paper. Without it, they are listed.")] = None,
    overrides: Overrides = None,
    seeds: Annotated[int | None, typer.Option(metavar="N", help="Runs of each row, in place of study.seeds.")] = None,
    detections: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=FILE", help="Add another detector's COCO results to a comparison; repeatable."),
    ] = None,
    coco: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Only write the study's split and images as COCO, for other detectors."),
    ] = None,
    pairs: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For dark-quality: pictures in low/, references in high/.")
    ] = None,
) -> None:
    """Run one of the papers' tables over several seeds."""
    if name is None:
        from components.studies.catalogue import STUDIES

        for each in STUDIES.values():
            print(f"{each.name:23}{f'{each.paper.name}, Table {each.table}':21}{each.title}")
        return
    from pipeline.studies.names import find_study

    name = find_study(name).name
    settings = [*(overrides or []), *([] if seeds is None else [f"study.seeds={seeds}"])]
    workspace, params = open_workspace(settings)
    if not coco and (address := cluster_address(params)):
        if detections or pairs:
            raise UserError(
                "--detections and --pairs name files that a job would lack. Add --set cluster.address=local, and set "
                "cluster.storage to the jobs' storage to reuse their runs."
            )
        submit(workspace, params, address, ["study", name], settings)
        return
    from pipeline.studies import running

    if coco:
        running.write_coco(workspace, params, name, coco)
    else:
        work = partial(running.run, params=params, name=name, detections=detections or [], pairs=pairs)
        run_here(workspace, params, settings, work)
