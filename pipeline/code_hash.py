"""A hash of the code that a module runs: itself and all that it imports from this project."""

import ast
import hashlib
from functools import cache
from pathlib import Path

CODE_ROOT = Path(__file__).parent.parent
PACKAGES = ("models", "components", "pipeline")
# It imports every stage's settings. What they resolve to is tracked as parameters.
_NOT_FOLLOWED = "pipeline.params"


def _file(module: str) -> Path:
    return CODE_ROOT.joinpath(*module.split(".")).with_suffix(".py")


@cache
def _read(module: str) -> tuple[str, frozenset[str]]:
    """The module's text without comments or layout, with the templates beside it, and the modules that it imports."""
    tree = ast.parse(_file(module).read_bytes())
    names: set[str] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            names.update([node.module, *(f"{node.module}.{alias.name}" for alias in node.names)])
    ours = {name for name in names if name.split(".")[0] in PACKAGES and _file(name).is_file()}
    templates = [path.read_text("utf-8") for path in sorted(_file(module).parent.glob("templates/*.*"))]
    return "".join([ast.unparse(tree), *templates]), frozenset(ours - {_NOT_FOLLOWED})


def imported_modules(module: str) -> list[str]:
    found, waiting = set(), {module}
    while waiting:
        found |= waiting
        waiting = {imported for name in waiting for imported in _read(name)[1]} - found
    return sorted(found)


def code_hash(module: str) -> str:
    return hashlib.sha256("\0".join(_read(name)[0] for name in imported_modules(module)).encode()).hexdigest()
