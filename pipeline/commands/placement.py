"""Where `train`, `tune` and `study` do their work: on this machine, inside a job, or through a job."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from pipeline.environment import job_name
from pipeline.workspace import Workspace

if TYPE_CHECKING:
    from pipeline.params import Params
    from pipeline.training.site import Site


def cluster_address(params: "Params") -> str | None:
    """Where a job should be submitted, if anywhere."""
    return None if job_name() else params.cluster.submits_to


def submit(
    workspace: Workspace, params: "Params", address: str, words: list[str], overrides: list[str], again: bool = False
) -> None:
    from pipeline.cluster.locked_data import check_overrides
    from pipeline.cluster.submission import run_on_cluster

    check_overrides(overrides)
    # The way to the cluster is no part of the job, so that a job is found again by any route.
    own = [each for each in overrides if not each.strip().startswith("cluster.address")]
    run_on_cluster(workspace, params, address, [*words, *(word for each in own for word in ("--set", each))], again)


def run_here(
    workspace: Workspace, params: "Params", overrides: list[str], work: Callable[[Workspace, "Site"], None]
) -> None:
    if job := job_name():
        from pipeline.cluster.inside_job import job_workspace

        with job_workspace(workspace, params, overrides, job) as (scratch, site):
            work(scratch, site)
        return
    from pipeline.training.site import this_machine

    if params.cluster.own_storage:
        from pipeline.cluster.storage import open_storage

        workspace = replace(workspace, shared_storage=open_storage(workspace.root, params.cluster))
    work(workspace, this_machine(60 * params.cluster.wait_minutes))
