"""Detection over many files. Each thread takes an image from bytes to boxes, so decoding overlaps inference."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from components.files import replacing
from components.serving.drawing import draw_boxes
from components.serving.inputs import is_video
from components.serving.runtime import Found, OnnxDetector, decode_image
from components.serving.video import Video, writing_video

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST_WORKERS = 16  # each holds a decoded image and a network's activations
_MAX_IMAGE_BYTES = 2 * 10**9


class Outcome(NamedTuple):
    path: Path
    records: list[dict[str, Any]]
    problem: str | None = None


def plan_threads(files: list[Path]) -> tuple[int, int]:
    """How many images to work on at once, and the detector's `threads`.

    A core for each image beats all cores on one image. The detector's threads only use the cores that are left.
    """
    cores = cv2.getNumberOfCPUs()
    workers = min(cores, _MOST_WORKERS, cores if any(map(is_video, files)) else len(files))
    return workers, cores - workers + 1


def _in_order(work: Callable[[Item], Result], items: Iterable[Item], workers: int) -> Iterator[Result]:
    """A parallel map that reads only a little ahead, so that a long video never fills the memory."""
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)


@dataclass(frozen=True)
class Predictor:
    detector: OnnxDetector
    confidence: float | None
    annotated: Mapping[Path, Path]  # where to write a file's annotated copy, if anywhere
    workers: int

    def run(self, files: list[Path]) -> Iterator[Outcome]:
        """One outcome a file, in order. A file that cannot be read has a problem; one that cannot be written raises."""
        for videos, group in groupby(files, is_video):
            paths = list(group)
            yield from map(self._video, paths) if videos else _in_order(self._image, paths, self.workers)

    def _drawn(self, image: NDArray[np.uint8], found: Found) -> NDArray[np.uint8]:
        names = self.detector.classes
        captions = [f"{names[label]} {score:.2f}" for label, score in zip(found.labels, found.scores, strict=True)]
        return draw_boxes(image, found.boxes_xyxy, captions, found.labels)

    def _image(self, path: Path) -> Outcome:
        try:
            if path.stat().st_size > _MAX_IMAGE_BYTES:
                raise ValueError(f"it is past the limit of {_MAX_IMAGE_BYTES // 10**9} GB for an image")
            image = decode_image(path.read_bytes())
        except (OSError, ValueError) as error:
            return Outcome(path, [], _cause(error))
        found = self.detector.detect(image, self.confidence)
        if target := self.annotated.get(path):
            drawn = cv2.cvtColor(self._drawn(image, found), cv2.COLOR_RGB2BGR)
            with replacing(target) as scratch:
                scratch.write_bytes(cv2.imencode(target.suffix, drawn)[1].data)
        return Outcome(path, self.detector.records(found, str(path)))

    def _video(self, path: Path) -> Outcome:
        target = self.annotated.get(path)

        def work(frame: NDArray[np.uint8]) -> tuple[Found, NDArray[np.uint8]]:
            found = self.detector.detect(frame, self.confidence)
            return found, self._drawn(frame, found) if target else frame

        try:
            video = Video(path)
        except OSError as error:
            return Outcome(path, [], _cause(error))
        records = []
        done = _in_order(work, video.frames(), self.workers)
        with ExitStack() as stack:
            for number, (found, frame) in enumerate(
                tqdm(done, path.name, video.frame_count or None, unit="frame", disable=None, leave=False)
            ):
                records += [record | {"frame": number} for record in self.detector.records(found, str(path))]
                if target:
                    if number == 0:
                        add = stack.enter_context(writing_video(target, video.frame_rate, *frame.shape[1::-1]))
                    add(frame)
        return Outcome(path, records, video.problem())
