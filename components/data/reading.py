"""From a source's files to a checked dataset, with everything that was found on the way."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from components.data import limits
from components.data.config import DataConfig
from components.data.dataset import Dataset, Sample
from components.data.mending import mend
from components.data.problems import Kind, Problems
from components.data.readers.attributes import add_attributes
from components.data.readers.formats import READERS, recognise
from components.data.readers.layout import subset_of_image
from components.data.readers.records import Labels, Record, as_rows
from components.data.scanning import scan_images
from components.data.source_files import SourceFiles
from components.errors import UserError

# Real labels have a misfit in a few hundred boxes. Labels in another convention have them everywhere.
_MISFIT_SHARE = 0.2
_MISFIT_COUNT = 10


@dataclass(frozen=True)
class Reading:
    dataset: Dataset
    format: str
    problems: Problems
    brightness: NDArray[np.float64]  # [images], mean luma from 0 to 1
    signatures: NDArray[np.uint8]  # [images, ...], for `find_duplicates`
    checksums: Mapping[str, str]  # SHA-256 of each archive
    origin: str = ""  # the source, fit to be shown


def _add_backgrounds(labels: Labels, files: SourceFiles, policy: str, problems: Problems) -> set[str]:
    """Decide what each image without a label file is, and return those that are kept."""
    labelled = {record.image for record in labels.records}
    unlabelled = [image for image in files.images if image not in labelled]
    if policy == "auto" and len(unlabelled) > len(labelled):
        problems.error(
            "",
            f"most images have no labels: {len(unlabelled):,} of {len(files.images):,}, such as {unlabelled[0]}. "
            "If they show none of the classes, set data.unlabelled (for `inspect`, --unlabelled) to background. "
            "To leave them out, set it to skip",
        )
    folders = set(map(posixpath.dirname, labelled))
    kept = set()
    for image in unlabelled:
        # A whole folder without labels is a withheld test set or unfinished work, more often than empty scenes.
        is_background = not labels.lists_images and posixpath.dirname(image) in folders
        if policy == "background" or (policy == "auto" and is_background):
            subset = labels.subsets.get(image) or subset_of_image(image)
            labels.records.append(Record(image, "", as_rows([]), subset=subset))
            kept.add(image)
        else:
            problems.add(Kind.UNLABELLED_IMAGE, image)
    return kept


def _check_labels(labels: Labels, format_name: str, problems: Problems) -> None:
    boxed = [record for record in labels.records if len(record.rows)]
    if not labels.records and (missing := problems.of(Kind.MISSING_IMAGE)):
        problems.error("", f"none of the labels has its image in the source. The first is {missing[0]}")
    elif not boxed:
        problems.error("", f"the source has no {format_name} labels with a box, so nothing can be trained or scored")
    elif not labels.fractions and all(record.rows[:, :4].max() <= 2 for record in boxed):
        cause = f"the coordinates look like fractions of the image, but {format_name} coordinates are pixels"
        problems.error(boxed[0].label_file, cause)
    if len(labels.classes) > limits.CLASSES:
        problems.error("", f"the source has {len(labels.classes):,} classes, over the limit of {limits.CLASSES:,}")
    spellings: dict[str, str] = {}
    for name in labels.classes:
        if (first := spellings.setdefault(name.casefold(), name)) != name:
            problems.add(Kind.NOTE, "", f"the classes {first!r} and {name!r} differ only in case, and are kept apart")


def _sample_names(labels: Labels) -> dict[str, str]:
    images = [record.image for record in labels.records]
    short = [posixpath.basename(image) for image in images]
    return dict(zip(images, short if labels.short_names and len(set(short)) == len(short) else images, strict=True))


def _check_outcome(samples: list[Sample], labels: Labels, misfits: list[tuple[str, int]], problems: Problems) -> None:
    if len(unreadable := problems.of(Kind.UNREADABLE_IMAGE)) > len(samples):
        problems.error("", f"most images cannot be read: {len(unreadable):,} of them. The first is {unreadable[0]}")
    total, count = sum(len(record.rows) for record in labels.records), sum(count for _, count in misfits)
    if count >= _MISFIT_COUNT and count > _MISFIT_SHARE * total:
        problems.error(
            misfits[0][0],
            f"{count:,} of the dataset's {total:,} boxes are reversed or lie far outside their images. "
            "The labels are for images of another size, or give corners where the format has a size, or the reverse",
        )
    problems.stop_on_errors()
    if not any(len(sample.labels) for sample in samples):
        problems.error("", "no box is left within a readable image, so nothing can be trained or scored")
    problems.stop_on_errors()


def read_dataset(name: str, files: SourceFiles, config: DataConfig, problems: Problems) -> Reading:
    """Raises DatasetError for whatever would change the labels' meaning. The dataset reads its images from `files`."""
    if not files.images:
        skipped = "".join(f" {problem}." for problem in problems.of(Kind.SKIPPED_FILE)[:1])
        raise UserError(
            f"{name} holds no images. Export the dataset with its images, and name its top folder.{skipped}"
        )
    format_name = recognise(files) if config.format == "auto" else config.format
    labels = READERS[format_name](files, problems)
    problems.stop_on_errors()
    _check_labels(labels, format_name, problems)
    problems.stop_on_errors()
    without_file = _add_backgrounds(labels, files, config.unlabelled, problems)
    add_attributes(labels.records, files, config.attributes, problems)
    problems.stop_on_errors()

    names = _sample_names(labels)
    records = sorted(labels.records, key=lambda record: names[record.image])
    samples, scans, misfits = [], [], []
    for record, scan in zip(records, scan_images(files, records, labels.upright), strict=True):
        if isinstance(scan, str):
            problems.add(Kind.UNREADABLE_IMAGE, record.image, scan)
            continue
        if len(record.rows) and record.stated_size and record.stated_size != (scan.width, scan.height):
            sizes = "{}×{}, but the image is {}×{}".format(*record.stated_size, scan.width, scan.height)
            cause = f"its boxes are for {record.image} at {sizes}. It was resized or turned after it was labelled"
            problems.error(record.label_file, cause)
        mended = mend(record, labels, scan.width, scan.height, problems)
        if mended.misfits:
            misfits.append((record.label_file, mended.misfits))
        if not len(mended.rows):
            problems.add(Kind.NO_LABEL_FILE if record.image in without_file else Kind.BACKGROUND, record.image)
        scans.append(scan)
        samples.append(
            Sample(
                name=names[record.image],
                digest=scan.digest,
                width=scan.width,
                height=scan.height,
                boxes_xyxy=mended.rows[:, :4].copy(),
                labels=mended.rows[:, 4].astype(np.int64),
                crowd=mended.rows[:, 5].astype(np.bool_),
                attributes=record.attributes,
                subset=record.subset,
                upright=scan.upright,
            )
        )
    _check_outcome(samples, labels, misfits, problems)

    images = {sample_name: image for image, sample_name in names.items()}
    dataset = Dataset(
        name=name,
        classes=tuple(labels.classes),
        category_ids=tuple(labels.category_ids or range(1, len(labels.classes) + 1)),
        samples=tuple(samples),
        encoded=lambda sample: files.read(images[sample.name], limits.IMAGE_BYTES),
    )
    brightness, signatures = np.array([scan.brightness for scan in scans]), np.stack([scan.signature for scan in scans])
    return Reading(dataset, format_name, problems, brightness, signatures, files.checksums)
