"""The message for a copy that was installed without the `kubeflow` extra."""

from collections.abc import Iterator
from contextlib import contextmanager

from components.errors import UserError


@contextmanager
def kubeflow_extra(user: str) -> Iterator[None]:
    """Put around the imports of kfp or kubernetes."""
    try:
        yield
    except ImportError as error:
        raise UserError(
            f"{user} needs the kubeflow extra ({error}). In the checkout, run `pip install '.[kubeflow]'`."
        ) from error
