"""The files that name a YOLO dataset's classes: `data.yaml`, `classes.txt`, `obj.names` or `_darknet.labels`."""

import posixpath
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML, YAMLError

from components.data import limits
from components.data.paths import ancestors, suffix, tidy
from components.data.problems import Kind, Problems
from components.data.readers.text import Malformed, read_lines, read_text, reporting, shown, whole_number
from components.data.source_files import SourceFiles

_YAML_BYTES = 1 << 20  # the parser is slow


@dataclass(frozen=True)
class ClassFile:
    name: str
    classes: dict[int, str]
    settings: dict[str, Any] = field(default_factory=dict)  # all of a YAML file, with every value as text


def class_file_names(files: SourceFiles) -> list[str]:
    yaml_files = [name for name in files.ending(".yaml", ".yml") if b"names" in files.read(name).replace(b"\0", b"")]
    lists = files.called("classes.txt", "names.txt", "class_names.txt", "labels.txt") + files.ending(
        ".names", ".labels"
    )
    return yaml_files + lists


def _checked(classes: dict[int, Any]) -> dict[int, str]:
    seen: dict[str, int] = {}
    for index, name in classes.items():
        if not isinstance(name, str) or not tidy(name):
            raise Malformed(f"class {index} has no name. Write the names as a list, or as `0: name` lines")
        if seen.setdefault(tidy(name), index) != index:
            raise Malformed(f"classes {seen[tidy(name)]} and {index} are both called {shown(name)}")
    if not classes:
        raise Malformed("it names no classes")
    if len(classes) > limits.CLASSES:
        raise Malformed(f"it names {len(classes):,} classes, over the limit of {limits.CLASSES:,}")
    return {index: tidy(classes[index]) for index in sorted(classes)}


def _read_yaml(files: SourceFiles, name: str) -> ClassFile | None:
    try:
        # The base loader keeps `no`, `007` and `1.10` as the text that they are.
        settings = YAML(typ="base", pure=True).load(read_text(files, name, _YAML_BYTES))
    except (YAMLError, RecursionError, ValueError, TypeError, AssertionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise Malformed(f"{f'line {mark.line + 1} is' if mark else 'it is'} not valid YAML: {cause}") from None
    if not isinstance(settings, dict) or "names" not in settings:
        return None
    names = settings["names"]
    if isinstance(names, dict):
        classes = {whole_number(index): value for index, value in names.items()}
    elif isinstance(names, list):
        classes = dict(enumerate(names))
    else:
        raise Malformed("`names` must be a list, or `0: name` lines")
    if len(classes) != len(names):
        raise Malformed("`names` gives one number twice")
    if settings.get("nc") and whole_number(settings["nc"]) != len(classes):
        raise Malformed(f"`nc` is {settings['nc']}, but `names` has {len(classes)} classes")
    return ClassFile(name, _checked(classes), settings)


def _read_list(files: SourceFiles, name: str, problems: Problems) -> ClassFile:
    lines = read_lines(files, name)
    if lines and lines[-1][0] != len(lines):
        problems.add(Kind.NOTE, name, "its blank lines are not counted as classes")
    return ClassFile(name, _checked({index: line for index, (_, line) in enumerate(lines)}))


def read_class_files(files: SourceFiles, problems: Problems) -> list[ClassFile]:
    found = []
    for name in class_file_names(files):
        with reporting(problems, name):
            is_yaml = suffix(name) in (".yaml", ".yml")
            if class_file := _read_yaml(files, name) if is_yaml else _read_list(files, name, problems):
                found.append(class_file)
    return found


def _nearest(label_file: str, class_files: list[ClassFile]) -> ClassFile:
    folder = next(up for up in ancestors(label_file) if any(file.name.startswith(up) for file in class_files))
    near = [file for file in class_files if file.name.startswith(folder)]
    first, *others = [file for file in near if posixpath.dirname(file.name) == folder.rstrip("/")] or near
    for other in others:
        if other.classes != first.classes:
            raise Malformed(f"{first.name} and {other.name} name different classes. Remove one")
    return first


def class_file_for(label_file: str, class_files: list[ClassFile]) -> ClassFile:
    """A YAML file above the labels rules. Without one, the nearest file does: LabelImg keeps one in each folder."""
    nearest = _nearest(label_file, [file for file in class_files if not file.settings] or class_files)
    above = set(ancestors(label_file))
    ruling = [file for file in class_files if file.settings and next(ancestors(file.name)) in above]
    if not ruling:
        return nearest
    chosen = _nearest(label_file, ruling)
    indices = {name: index for index, name in chosen.classes.items()}
    for index, name in nearest.classes.items() if next(ancestors(nearest.name)) in above else ():
        if indices.get(name, index) != index:
            raise Malformed(
                f"{shown(name)} is class {indices[name]} in {chosen.name} and {index} in {nearest.name}. Remove one"
            )
    return chosen
