"""rayjob://NAMESPACE/TEMPLATE, which can be read without the Kubernetes client."""

import re

from components.errors import UserError

_ADDRESS = re.compile(r"rayjob://(?P<namespace>[a-z0-9][a-z0-9-]*)/(?P<template>[a-z0-9][a-z0-9.-]*)")


def split_address(address: str) -> tuple[str, str]:
    """The namespace and the template's name."""
    if not (parts := _ADDRESS.fullmatch(address)):
        raise UserError(f"{address} names no RayJob. Write rayjob://NAMESPACE/TEMPLATE, as in rayjob://lowlight/train.")
    return parts["namespace"], parts["template"]
