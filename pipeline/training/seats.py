"""How many workers a run has. It takes what the cluster has free, and moves to more when nodes arrive."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

import ray
from ray._private.state import available_resources_per_node
from ray.util.placement_group import PlacementGroup

from components.errors import UserError
from components.training.journal import STATUS_FILE
from components.training.store import RunStore
from pipeline.training.outages import when_storage_answers
from pipeline.training.site import Resources, room

GROW_FILE = "grow.json"
_SEATS_FILE = "seats.json"
# Long enough for Ray to take back what a failed group held, so that a restart keeps its size.
_SECONDS_TO_FILL = 20
_SECONDS_BETWEEN_LOOKS = 0.5
log = logging.getLogger(__name__)


def note_seats(store: RunStore) -> None:
    """Called by a worker, so that its group's seats can be freed if its driver dies."""
    if group := ray.util.get_current_placement_group():
        store.write_json(_SEATS_FILE, group.id.hex())


def free_seats(store: RunStore) -> None:
    """Ray keeps a group's seats until the whole job ends, though the trial that took them has died."""
    if group := store.read_json(_SEATS_FILE):
        ray.util.remove_placement_group(PlacementGroup(ray.PlacementGroupID(bytes.fromhex(group))))
        store.remove(_SEATS_FILE)


@contextmanager
def _asking_for(count: int, seat: Resources) -> Iterator[PlacementGroup]:
    """A request that waits is what makes an autoscaler add nodes. It holds nothing until all of it fits."""
    request = ray.util.placement_group([{kind: amount for kind, amount in seat.items() if amount}] * count)
    try:
        yield request
    finally:
        ray.util.remove_placement_group(request)


def _most_that_fit(counts: list[int], seat: Resources, request: PlacementGroup, held: int = 0) -> int:
    if ray.util.placement_group_table(request)["state"] == "CREATED":
        return counts[-1]
    free = room(available_resources_per_node().values(), seat)
    # Only the request proves the full count: a node that has just died still looks free.
    return max((count for count in counts[:-1] if count <= held + free), default=0)


def wait_for_seats(name: str, counts: list[int], seat: Resources, wait_seconds: float) -> int:
    """The last of the rising `counts` if it soon fits, or else the largest that does."""
    started, first_fitted, told = time.monotonic(), None, False
    with _asking_for(counts[-1], seat) as request:
        while (workers := _most_that_fit(counts, seat, request)) < counts[-1]:
            now = time.monotonic()
            first_fitted = (first_fitted or now) if workers else None
            if first_fitted and now - first_fitted > _SECONDS_TO_FILL:
                break
            wanted = f"{counts[0]} worker(s) with {', '.join(f'{amount:g} {kind}' for kind, amount in seat.items())}"
            if not workers and now - started > max(wait_seconds, _SECONDS_TO_FILL):
                raise UserError(f"There was no room for {wanted} within cluster.wait_minutes.")
            if not workers and not told and now - started > _SECONDS_TO_FILL:
                told = True
                log.info("%s: waiting for room for %s", name, wanted)
            time.sleep(_SECONDS_BETWEEN_LOOKS)
    return workers


@contextmanager
def watching_for_more(
    store: RunStore, workers: int, counts: list[int], seat: Resources, wait_seconds: float
) -> Iterator[threading.Event]:
    """Once more workers would fit, sets the event and tells those that run to stop after their epoch."""
    more_fit, ended = threading.Event(), threading.Event()

    def watch() -> None:
        # Asking before the workers run could take their seats.
        while not ended.wait(_SECONDS_BETWEEN_LOOKS) and store.read_json(STATUS_FILE) is None:
            pass
        with _asking_for(counts[-1] - workers, seat) as request:
            while not ended.wait(_SECONDS_BETWEEN_LOOKS):
                if not more_fit.is_set() and _most_that_fit(counts, seat, request, workers) > workers:
                    more_fit.set()
                    store.write_json(GROW_FILE, True)

    def watch_quietly() -> None:
        with suppress(Exception):  # a run that cannot grow still finishes
            watch()

    watcher = threading.Thread(target=watch_quietly, daemon=True)
    if workers < counts[-1]:
        for stale in (GROW_FILE, STATUS_FILE):
            when_storage_answers(partial(store.remove, stale), wait_seconds)
        watcher.start()
    try:
        yield more_fit
    finally:
        ended.set()
        if watcher.is_alive():
            watcher.join()
