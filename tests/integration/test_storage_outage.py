"""What s3fs really raises when the store is away, and when it refuses."""

import socket

import fsspec.config
import pytest

from components.errors import UserError
from components.training.store import RunStore
from pipeline.training import outages

pytestmark = pytest.mark.cluster


def test_a_driver_waits_for_storage_that_is_away_and_not_for_one_that_refuses(s3_server, monkeypatch):
    monkeypatch.setattr(outages, "_SECONDS_BETWEEN_ATTEMPTS", 0)
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)

    def store(**options):
        once = {"config_kwargs": {"retries": {"total_max_attempts": 1}}, "skip_instance_cache": True}
        monkeypatch.setitem(fsspec.config.conf, "s3", once | options)
        return RunStore("s3://data/outage")

    store().write("file", b"whole")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        away = store(endpoint_url=f"http://127.0.0.1:{deaf.getsockname()[1]}")
        attempts = iter([away, away, store()])
        assert outages.when_storage_answers(lambda: next(attempts).read("file"), 600) == b"whole"
        with pytest.raises(UserError, match="did not come back"):
            outages.when_storage_answers(away.names, 0)
    with pytest.raises(PermissionError):
        outages.when_storage_answers(store(key="nobody", secret="wrong").names, 0)
