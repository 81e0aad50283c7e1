"""A driver waits for a service that is away, since its end would be the end of every run that it drives."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from components.errors import UserError

T = TypeVar("T")
_SECONDS_BETWEEN_ATTEMPTS = 3
log = logging.getLogger(__name__)


def wait_out(action: Callable[[], T], is_outage: Callable[[Exception], bool], wait_seconds: float, notice: str) -> T:
    """Repeats `action`, which must be safe to repeat, while the service is down. Raises its error after the wait."""
    deadline = None
    while True:
        try:
            return action()
        except Exception as error:
            if not is_outage(error):
                raise
            if deadline is None:
                deadline = time.monotonic() + wait_seconds
                log.warning("%s", notice)
            if time.monotonic() >= deadline:
                raise
        time.sleep(_SECONDS_BETWEEN_ATTEMPTS)


def _storage_is_away(error: Exception) -> bool:
    """No reply, or a server's error, which s3fs wraps in an OSError. A refusal is neither."""
    from botocore import exceptions

    if isinstance(reply := error.__cause__, exceptions.ClientError):
        return reply.response["ResponseMetadata"]["HTTPStatusCode"] >= 500
    return isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError)


def when_storage_answers(action: Callable[[], T], wait_seconds: float) -> T:
    notice = f"The storage does not answer. Waiting up to {wait_seconds / 60:g} minutes for it."
    try:
        return wait_out(action, _storage_is_away, wait_seconds, notice)
    except Exception as error:
        if _storage_is_away(error):
            raise UserError(f"The storage did not come back within cluster.wait_minutes: {error}") from error
        raise
