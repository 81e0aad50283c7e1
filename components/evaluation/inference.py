"""Runs a detector over a dataset, with the geometry that serving uses."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from components.data.dataset import Dataset
from components.evaluation.detections import Detections
from components.hardware import usable_cores
from components.lighting import Condition
from components.serving.runtime import PADDING, OnnxDetector, padded_side
from models.nms import non_maximum_suppression

if TYPE_CHECKING:
    from components.data.cache import DecodedImages
    from models.detector import Detector

UNCHANGED = Condition()


def _batches(
    sizes: NDArray[np.integer], positions: Iterable[int], pixels: int
) -> Iterator[tuple[list[int], tuple[int, int, int]]]:
    """The images of each batch, and its shape as rows, height, width.

    Kernels round differently for different shapes. So an image's batch has one shape, set by the whole dataset,
    whichever `positions` a rank holds.
    """
    shapes = [(padded_side(height), padded_side(width)) for width, height in sizes.tolist()]
    totals = Counter(shapes)
    groups = defaultdict(list)
    for position in positions:
        groups[shapes[position]].append(int(position))
    for (height, width), members in groups.items():
        total = totals[height, width]
        batch_count = -(-total // min(max(pixels // (height * width), 1), 128))
        rows = -(-total // batch_count)
        for start in range(0, len(members), rows):
            yield members[start : start + rows], (rows, height, width)


def _network(detector: "Detector | OnnxDetector", device: torch.device) -> Callable[[Tensor], Sequence[Tensor]]:
    if isinstance(detector, OnnxDetector):
        return lambda images: [
            torch.from_numpy(output) for output in detector.session.run(None, {"images": images.contiguous().numpy()})
        ]
    return detector.to(device, memory_format=torch.channels_last).detect  # type: ignore[call-overload]


@torch.no_grad()
def detect_images(
    detector: "Detector | OnnxDetector",
    dataset: Dataset,
    decoded: "DecodedImages",
    device: torch.device,
    positions: Iterable[int] | None = None,
    condition: Condition = UNCHANGED,
    advance: Callable[[int], object] = lambda images_done: None,
) -> Detections:
    """For all images or `positions`, by a fused detector, which is moved to `device`, or by a one-thread export."""
    network = _network(detector, device)
    table = None if condition == UNCHANGED else condition.table()
    fitted = np.asarray(decoded.sizes)

    def detect(batch: tuple[list[int], tuple[int, int, int]]) -> Detections:
        members, (rows, height, width) = batch
        sizes = fitted[members]
        corners = ((width, height) - sizes) // 2
        canvas = np.full((rows, height, width, 3), PADDING, np.uint8)
        for row, position, (left, top) in zip(canvas, members, corners, strict=False):
            picture = decoded.image(position)
            row[top : top + picture.shape[0], left : left + picture.shape[1]] = (
                picture if table is None else cv2.LUT(picture, table)
            )
        boxes_xyxy, scores = network(torch.from_numpy(canvas).to(device).permute(0, 3, 1, 2).float().div_(255))
        kept = non_maximum_suppression(boxes_xyxy[: len(members)], scores[: len(members)])
        image, boxes, score, label = (column.cpu().numpy() for column in kept)

        sources = np.array([(dataset.samples[member].width, dataset.samples[member].height) for member in members])
        points = (boxes.reshape(-1, 2, 2) - corners[image, None]) * (sources / sizes)[image, None]
        source_xyxy = points.clip(0, sources[image, None]).reshape(-1, 4).astype(np.float32)
        found = Detections(np.array(members)[image], source_xyxy, score, label)
        # A box that lay wholly in the padding has no area left.
        return found[(source_xyxy[:, 2:] > source_xyxy[:, :2]).all(1)]

    exported, parts = isinstance(detector, OnnxDetector), []
    # An export takes a small batch on each core, which beats all cores on a large one.
    pixels = 2**18 if exported else 2**20 if device.type == "cpu" else 2**24
    batches = list(_batches(fitted, range(len(dataset.samples)) if positions is None else positions, pixels))
    with ThreadPoolExecutor(usable_cores()) as pool:
        results = pool.map(detect, batches) if exported else map(detect, batches)
        for (members, _), found in zip(batches, results, strict=True):
            parts.append(found)
            advance(len(members))
    return Detections.concatenate(parts)
