"""Video files as RGB frames, in and out."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from components.files import replacing

# A damaged video is reported once, by name, so FFmpeg need not print a line for each frame.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")


def _location(path: Path) -> Any:
    """Absolute, so that FFmpeg never takes it for an address, and in bytes, since it need not be valid text."""
    return os.fsencode(path.absolute())


class Video:
    def __init__(self, path: Path) -> None:
        path.open("rb").close()  # for the system's own words on a missing file
        self._capture = cv2.VideoCapture(_location(path), cv2.CAP_FFMPEG)
        rate = self._capture.get(cv2.CAP_PROP_FPS)
        self.frame_rate = rate if 0 < rate < math.inf else 25.0
        self.frame_count = max(int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
        self._frames_read, self._seconds_read = 0, 0.0

    def frames(self) -> Iterator[NDArray[np.uint8]]:
        while (frame := self._capture.read()[1]) is not None:
            self._frames_read += 1
            self._seconds_read = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            yield np.asarray(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB), np.uint8)
        self._capture.release()

    def problem(self) -> str | None:
        """What was wrong with the file, once all its frames have been taken."""
        if not self._frames_read:
            return "not a readable video: it is cut short, damaged or of an unknown format"
        # Some containers only estimate the count, from their length and a frame rate that may vary.
        if max(self._frames_read, self._seconds_read * self.frame_rate + 1) < 0.9 * self.frame_count:
            return f"the video is cut short or damaged after frame {self._frames_read} of {self.frame_count}"
        return None


@contextmanager
def writing_video(path: Path, frame_rate: float, width: int, height: int) -> Iterator[Callable[[NDArray], None]]:
    """Yield a function that adds an RGB frame. The MP4 file appears when the block ends well."""
    with replacing(path) as scratch:
        codec = cv2.VideoWriter.fourcc(*"mp4v")
        writer = cv2.VideoWriter(_location(scratch), cv2.CAP_FFMPEG, codec, frame_rate, (width, height))

        def add(frame: NDArray[np.uint8]) -> None:
            writer.write(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR))

        try:
            yield add
        finally:
            writer.release()
        # The writer never raises, but an MP4 file has its index last and is unreadable without it.
        if not scratch.exists() or not Video(scratch).frame_count:
            raise OSError(f"{path} could not be written. Is the disk full, or the folder read-only?")
