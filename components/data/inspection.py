"""`lowlight inspect`: everything about a dataset, before any training."""

import tempfile
from pathlib import Path

from components.data.coco_export import to_coco
from components.data.config import DataConfig
from components.data.duplicates import find_duplicates
from components.data.opening import open_source
from components.data.problems import DatasetError, Kind
from components.data.reading import Reading
from components.data.report import describe, summarise, write_report
from components.files import write_json


def _note_duplicates(reading: Reading) -> int:
    samples = reading.dataset.samples
    pairs = find_duplicates(reading.dataset, reading.signatures)
    for first, second in ((samples[a], samples[b]) for a, b in pairs):
        likeness = "file" if first.digest == second.digest else "picture"
        crossing = first.subset and second.subset and first.subset != second.subset
        across = f", across the source's own split ({first.subset} and {second.subset})" if crossing else ""
        reading.problems.add(Kind.DUPLICATE, first.name, f"the same {likeness} as {second.name}{across}")
    return len(pairs)


def inspect_source(config: DataConfig, report: Path | None, coco: Path | None) -> None:
    """Prints the problems and then the summary. Without `report`, the pictures go to a new temporary folder."""
    try:
        with open_source(config, Path.cwd()) as reading:
            duplicates = _note_duplicates(reading)
            summary = summarise(reading)
            report = report or Path(tempfile.mkdtemp(prefix="lowlight-inspect-"))
            write_report(reading, summary, report)
    except DatasetError as error:
        print(error.problems.listing(), flush=True)
        raise
    if coco:
        write_json(coco, to_coco(reading.dataset), indent=None)

    print(f"{reading.problems.listing()}\n{describe(summary)}\n".lstrip())
    print("\n".join(reading.problems.tally()) or "  No problems were found.")
    if not duplicates:
        print("  No picture is there twice.")
    print(f"\nImages with their boxes: {report / 'samples.png'}\nCharts: {report / 'overview.png'}")
