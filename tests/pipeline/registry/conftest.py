from itertools import count

import pytest

from tests.registry_support import Bench

_numbers = count()


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """Shared, because making one takes seconds."""
    return tmp_path_factory.mktemp("store")


@pytest.fixture
def new_bench(store, monkeypatch):
    """Each has a dataset, and so a registered model, of its own, under a name that MLflow's queries must quote."""
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.chdir(store)
    return lambda: Bench(store, f"Ann's 夜 (set {next(_numbers)})")


@pytest.fixture
def bench(new_bench):
    return new_bench()
