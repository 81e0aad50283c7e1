"""A source's own split, where it is kept as lists of images."""

from components.data import limits
from components.data.problems import Kind, Problems
from components.data.readers.references import ImageIndex
from components.data.readers.text import read_lines, reporting
from components.data.source_files import SourceFiles


def listed_images(files: SourceFiles, name: str, index: ImageIndex, problems: Problems) -> list[str]:
    images = []
    with reporting(problems, name):
        for count, line in read_lines(files, name, limits.LIST_BYTES):
            with reporting(problems, name, f"line {count}"):
                if image := index.find(line.strip('"'), name):
                    images.append(image)
                elif not line.startswith("#"):
                    problems.add(Kind.NOTE, name, f"it lists {line}, which is not in the source", f"line {count}")
    return images


def assign(subsets: dict[str, str], images: list[str], subset: str, file: str, problems: Problems) -> None:
    """An image keeps the first subset that it is given."""
    taken = [image for image in images if subsets.setdefault(image, subset) != subset]
    if taken:
        cause = f"{len(taken):,} images of its {subset} set, such as {taken[0]}, are in {subsets[taken[0]]} already"
        problems.add(Kind.NOTE, file, f"{cause}, and stay there")
