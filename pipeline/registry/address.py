"""`models:/` addresses, read without importing MLflow."""

import re
from typing import NamedTuple

from components.errors import UserError

SCHEME = "models:/"
_ADDRESS = re.compile(r"models:/+(?:(?P<name>[^/]+)(?:@(?P<alias>[^/@]+)|/(?P<version>[^/]+))|m-[0-9a-f]+)")


class Address(NamedTuple):
    """Of a version, by its alias or its number. All three are None for a logged model's id."""

    name: str | None
    alias: str | None
    version: str | None


def parse_address(text: str) -> Address:
    if not (parts := _ADDRESS.fullmatch(text)):
        raise UserError(f"{text} names no version. Write models:/NAME@champion, or a number as in models:/NAME/3.")
    return Address(**parts.groupdict())
