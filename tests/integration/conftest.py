import os
from pathlib import Path

import pytest

from tests.ray_cluster import ray_cluster
from tests.servers import kubernetes, s3_server, tracking_server
from tests.workspaces import TINY, new_workspace, run

__all__ = ["kubernetes", "ray_cluster", "s3_server", "tracking_server"]


@pytest.fixture(scope="session")
def finished_workspace(tmp_path_factory):
    """A workspace on which a tiny `dvc repro` has run. Copy it before changing it."""
    if given := os.environ.get("LOWLIGHT_TEST_WORKSPACE"):
        return Path(given)
    folder = new_workspace(tmp_path_factory.mktemp("finished") / "night work", TINY)
    run(folder, "dvc", "repro")
    return folder
