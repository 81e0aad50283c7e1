"""One driver at a time: by a lock within a workspace, and by a lease in storage that machines share."""

import _thread
import logging
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress

from filelock import FileLock, Timeout

from components.errors import UserError
from components.training.store import RunStore
from pipeline.workspace import Workspace

_SECONDS_BETWEEN_RENEWALS = 4
_SECONDS_VALID = 20
_SECONDS_TO_SETTLE = 1
log = logging.getLogger(__name__)


def _leases(storage: str) -> RunStore:
    return RunStore(f"{storage}/_leases")


def holder_of(storage: str, name: str) -> str | None:
    lease = _leases(storage).read_json(name)
    return lease["holder"] if lease and time.time() - lease["renewed"] < _SECONDS_VALID else None


@contextmanager
def leased(storage: str, name: str, activity: str) -> Iterator[None]:
    """Waits for the present holder, which either does the same work or has died."""
    store, own, ended = _leases(storage), f"{socket.gethostname()}/{uuid.uuid4().hex[:8]}", threading.Event()

    def renew() -> None:
        store.write_json(name, {"holder": own, "renewed": time.time()})

    def keep() -> None:
        while not ended.wait(_SECONDS_BETWEEN_RENEWALS):
            with suppress(Exception):  # storage that stays away is reported by the work itself
                if (other := holder_of(storage, name)) not in (own, None):
                    log.error("%s has taken over %s.", other, activity)
                    _thread.interrupt_main()
                    return
                renew()

    told = None
    while (holder := holder_of(storage, name)) != own:
        if holder is None:
            renew()  # of several that write at once, the last is read back by all
        elif holder != told:
            told = holder
            log.info("A process on %s is, or just was, %s. Waiting for it to end.", holder.split("/")[0], activity)
        time.sleep(_SECONDS_TO_SETTLE)
    keeper = threading.Thread(target=keep, daemon=True)
    keeper.start()
    try:
        yield
    finally:
        ended.set()
        keeper.join()
        with suppress(Exception):  # it lapses by itself
            if holder_of(storage, name) == own:
                store.remove(name)


@contextmanager
def sole_driver(workspace: Workspace, name: str, activity: str, lease: str | None = None) -> Iterator[None]:
    """Other workspaces are kept out only of `lease`, which is `name` unless it is given."""
    try:
        lock = FileLock(workspace.state / "locks" / f"{name}.lock").acquire(timeout=0)
    except Timeout:
        raise UserError(f"Another process is already {activity} in this workspace.") from None
    with lock, leased(workspace.runs, lease or name, activity) if workspace.shared_storage else nullcontext():
        yield
