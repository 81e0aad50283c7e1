"""From YAML as people type it to frozen dataclasses, with one clear message for the first mistake."""

import difflib
from collections.abc import Iterable
from dataclasses import is_dataclass
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError
from ruamel.yaml import YAML, YAMLError

from components.errors import UserError

Section = TypeVar("Section")
_LENIENT = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)


def parse_yaml(text: str | bytes, where: str) -> Any:
    """As YAML 1.2, like DVC: `1e-3` is a number, and `8:1:1` is text."""
    try:
        return YAML(typ="safe", pure=True).load(text)
    except (YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}," if mark else ""
        raise UserError(f"{where}{line} is not valid YAML: {getattr(error, 'problem', None) or error}") from error


def suggestion(word: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    nearest = difflib.get_close_matches(word.lower(), choices, 1)
    return f"Did you mean {nearest[0]}?" if nearest else f"The choices are {', '.join(choices)}."


def _expected(kind: Any, error: ValidationError) -> str:
    if get_origin(kind) is tuple:
        count = "" if ... in get_args(kind) else f"{len(get_args(kind))} "
        return f"a list of {count}{'names' if str in get_args(kind) else 'numbers'}, in square brackets"
    wanted = dict.fromkeys(problem["msg"].removeprefix("Input should be ") for problem in error.errors())
    return " or ".join(want.split(", unable")[0].split(", got")[0] for want in wanted)


def _value(kind: Any, value: Any, key: str) -> Any:
    if is_dataclass(kind):
        return build(kind, value, key)  # type: ignore[arg-type]
    alternatives = (kind, *get_args(kind))
    if value is None and get_origin(kind) is dict:
        return {}
    if isinstance(value, str) and any(get_origin(alternative) is Literal for alternative in alternatives):
        value = value.strip().lower()
    if isinstance(value, bool) and bool not in alternatives:
        raise UserError(f"{key} cannot be {str(value).lower()}")
    try:
        return TypeAdapter(kind, config=_LENIENT).validate_python(value)
    except ValidationError as error:
        found = "empty" if value is None else repr(value)
        raise UserError(f"{key} is {found}; expected {_expected(kind, error)}") from error


def build(section: type[Section], values: Any, path: str = "") -> Section:
    """Keys that are left out keep their defaults."""
    if not isinstance(values, dict | None):
        raise UserError(f"{path} must hold keys and values, not {values!r}")
    kinds, prefix = get_type_hints(section), f"{path}." if path else ""
    fields = {}
    for key, value in (values or {}).items():
        if key not in kinds:
            nested = [
                f"{name}.{inner}"
                for name, kind in kinds.items()
                if is_dataclass(kind)
                for inner in get_type_hints(kind)
            ]
            misplaced = [name for name in nested if name == key or name.endswith(f".{key}")]
            if key in misplaced:
                raise UserError(f"Write {prefix}{key} as an indented key under `{key.split('.')[0]}:`")
            advice = f"Did you mean {prefix}{misplaced[0]}?" if misplaced else suggestion(str(key), kinds)
            raise UserError(f"Unknown key {prefix}{key}. {advice}")
        fields[key] = _value(kinds[key], value, prefix + key)
    try:
        return section(**fields)
    except ValueError as error:
        raise UserError(f"{prefix}{error}") from error
