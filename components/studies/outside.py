"""Other people's detectors: the COCO files that they train on, and the scoring of their results."""

import re
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tqdm import tqdm

from components.data.coco_export import to_coco
from components.data.dataset import Dataset
from components.errors import UserError
from components.evaluation.coco_files import score_files
from components.files import write_json
from components.studies.study import Study


def subset_as_coco(whole: Dataset, subset: Dataset) -> dict[str, Any]:
    """Images keep the ids that they have in the whole dataset, so results for another split cannot pass for these."""
    coco, names = to_coco(whole), {sample.name for sample in subset.samples}
    images = [image for image in coco["images"] if image["file_name"] in names]
    ids = {image["id"] for image in images}
    return coco | {"images": images, "annotations": [each for each in coco["annotations"] if each["image_id"] in ids]}


def write_images(dataset: Dataset, folder: Path) -> None:
    """The original files under the names that the COCO files give, which an archive or the demo has no folder for."""
    for sample in tqdm(dataset.samples, "Writing images", unit=" images", disable=None, delay=1, leave=False):
        if ".." in sample.name.split("/"):
            raise UserError(f"{sample.name!r} would lie outside {folder}. Rename that image in the source.")
        (folder / sample.name).parent.mkdir(parents=True, exist_ok=True)
        (folder / sample.name).write_bytes(dataset.encoded(sample))


def _plain(label: str) -> str:
    return re.sub(r"[\s_-]", "", label).lower()


def score_outsiders(
    study: Study, given: Sequence[str], whole: Dataset, test: Dataset
) -> dict[str, list[dict[str, float]]]:
    """`given` holds NAME=FILE. A name of the paper's table joins that row, and a repeated name is another seed."""
    rows = {_plain(row.label): row for row in study.rows}
    labels: dict[str, str] = {}
    scores: dict[str, list[dict[str, float]]] = {}
    with tempfile.TemporaryDirectory() as scratch:
        write_json(truth := Path(scratch, "test.json"), subset_as_coco(whole, test), indent=None)
        for assignment in dict.fromkeys(given):
            name, _, file = (part.strip() for part in assignment.partition("="))
            if not name or not file:
                raise UserError(f"--detections takes NAME=FILE, such as YOLOv5n=results.json, not {assignment!r}")
            if (row := rows.get(_plain(name))) and row.architecture:
                raise UserError(f"--detections: the study trains {row.label} itself. Give yours another name.")
            if not (path := Path(file).expanduser()).is_file():
                raise UserError(f"--detections: there is no file {path}")
            try:
                found = score_files(truth, path)
            except UserError as error:
                raise UserError(
                    f"{error}. The truth is the study's test split; `lowlight study {study.name} --coco DIR` writes it."
                ) from error
            label = labels.setdefault(_plain(name), row.label if row else name)
            scores.setdefault(label, []).append({key: 100 * found[key] for key in ("map50", "map50_95")})
    return scores
