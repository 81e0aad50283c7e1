"""Detection with NumPy, OpenCV and ONNX Runtime alone. This file is also the code of every registered model."""

import json
import re
import struct
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

FORMAT_VERSION = 1
METADATA_KEY = "lowlight"
PADDING = 114
MAX_PIXELS = 250_000_000  # the largest phone cameras give 200 million

_NMS_BLOCK = 128
_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_NETPBM = re.compile(rb"P[1-6fF]" + rb"(?:\s|#[^\n]*\n)+(\d{1,12})" * 2 + rb"(?:(?:\s|#[^\n]*\n)+(\d{1,5})\s)?")
_JPEG_SEGMENT = re.compile(rb"\xff([^\x00\x01\xd0-\xd8\xff])")
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}

# A failure reaches the caller as a ValueError, so OpenCV need not print it too.
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


class ImageTooLarge(ValueError):
    """The picture may be sound, but it has more than MAX_PIXELS."""


def _jpeg_size(encoded: bytes) -> tuple[int, ...]:
    at = 2
    while segment := _JPEG_SEGMENT.search(encoded, at):
        if segment[1][0] in _JPEG_FRAMES:
            return struct.unpack_from(">3xHH", encoded, segment.end())[::-1]
        at = segment.end() + struct.unpack_from(">H", encoded, segment.end())[0]
    return 0, 0


def _tiff_size(encoded: bytes) -> tuple[int, ...]:
    order, big = "<" if encoded.startswith(b"II") else ">", b"+" in encoded[2:4]
    pointer, counter, entry = (order + layout for layout in (("8xQ", "Q", "HHQ8s") if big else ("4xI", "H", "HHI4s")))
    (at,) = struct.unpack_from(pointer, encoded)
    (count,) = struct.unpack_from(counter, encoded, at)
    entries = encoded[at + struct.calcsize(counter) :][: count * struct.calcsize(entry)]
    sides = {
        tag: struct.unpack_from(order + {3: "H", 16: "Q"}.get(kind, "I"), value)[0]
        for tag, kind, _, value in struct.iter_unpack(entry, entries)
        if tag in (256, 257)
    }
    return sides.get(256, 0), sides.get(257, 0)


def _stated_size(encoded: bytes) -> tuple[int, ...]:
    """Width and height as the header states them, or zeros. OpenCV has no way to ask without decoding."""
    if encoded.startswith(b"\xff\xd8"):
        return _jpeg_size(encoded)
    if encoded.startswith(_TIFF):
        return _tiff_size(encoded)
    if encoded.startswith(b"\x89PNG"):
        return struct.unpack_from(">II", encoded, 16)
    if encoded.startswith(b"GIF8"):
        return struct.unpack_from("<HH", encoded, 6)
    if encoded.startswith(b"BM"):
        return tuple(map(abs, struct.unpack_from("<HH" if encoded[14:15] == b"\x0c" else "<ii", encoded, 18)))
    if encoded[8:16] == b"WEBPVP8X":
        return tuple(int.from_bytes(encoded[at : at + 3], "little") + 1 for at in (24, 27))
    if encoded[8:16] == b"WEBPVP8L":
        return tuple((struct.unpack_from("<I", encoded, 21)[0] >> shift & 0x3FFF) + 1 for shift in (0, 14))
    if encoded[8:16] == b"WEBPVP8 ":
        return tuple(side & 0x3FFF for side in struct.unpack_from("<HH", encoded, 26))
    if encoded[4:8] == b"ftyp" and (at := encoded.find(b"ispe")) > 0:
        return struct.unpack_from(">II", encoded, at + 8)
    if encoded[4:8] == b"jP  " and (at := encoded.find(b"ihdr")) > 0:
        return struct.unpack_from(">II", encoded, at + 4)[::-1]
    if header := _NETPBM.match(encoded[:4096]):
        return int(header[1]), int(header[2])
    return 0, 0


def _check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ImageTooLarge(f"{width}×{height} is past the limit of {MAX_PIXELS // 10**6} million pixels")


def _eight_bits(image: NDArray[Any], white: int | None) -> NDArray[Any]:
    """Scale by the stated level of white or, where the file states none, by the usual one for such values."""
    if image.dtype.kind == "f":
        # The mean, because lamps in a 0 to 1 picture may pass 1.
        image = np.nan_to_num(image, copy=False, posinf=65535, neginf=0)
        white = next((level for level in (1, 255) if image.mean() <= level), 65535)
    elif white is None:
        white = 255 if image.itemsize > 2 and image.max() <= 255 else min(np.iinfo(image.dtype).max, 65535)
    return image if white == 255 and image.dtype == np.uint8 else cv2.convertScaleAbs(image.clip(0), alpha=255 / white)


def _turned_avif(image: NDArray[Any], encoded: bytes) -> NDArray[Any]:
    """AVIF keeps its orientation in two boxes that overrule EXIF, and that OpenCV passes over."""
    header = encoded[: encoded.find(b"mdat")]
    if turn := re.search(rb"\0\0\0\x09irot([\0-\3])", header):
        image = np.rot90(image, turn[1][0])
    if mirror := re.search(rb"\0\0\0\x09imir([\0\1])", header):
        image = np.flip(image, mirror[1][0])
    return np.ascontiguousarray(image)


def decode_image(encoded: bytes, upright: bool = True) -> NDArray[np.uint8]:
    """RGB pixels, [height, width, 3], turned as the EXIF orientation says if `upright`. Alpha is dropped."""
    netpbm = _NETPBM.match(encoded[:4096])
    # OpenCV brings the other formats to 8-bit colour rightly by itself.
    as_stored = netpbm or encoded.startswith(_TIFF)
    avif = encoded[4:8] == b"ftyp"
    colour = cv2.IMREAD_COLOR | (0 if upright and not avif else cv2.IMREAD_IGNORE_ORIENTATION)
    try:
        _check_size(*_stated_size(encoded))
        image = cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_UNCHANGED if as_stored else colour)
    except (cv2.error, struct.error, OverflowError):
        image = None
    if image is None:
        raise ValueError("not a readable image: it is cut short, damaged or of an unknown format")
    _check_size(image.shape[1], image.shape[0])
    if as_stored:
        if image.dtype == np.uint8 and image.shape[2:] == (4,):
            image = cv2.cvtColor(image, cv2.COLOR_mRGBA2RGBA)  # libtiff has multiplied the colours by alpha
        white = int(netpbm[3]) if netpbm and netpbm[3] and image.dtype == np.uint16 else None
        colours = np.atleast_3d(image)
        image = _eight_bits(colours[..., :3] if colours.shape[2] >= 3 else colours[..., 0], white)
    elif upright and avif:
        image = _turned_avif(image, encoded)
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_GRAY2RGB if image.ndim == 2 else cv2.COLOR_BGR2RGB), np.uint8)


def fitted_size(width: int, height: int, long_side: int) -> tuple[int, int]:
    scale = long_side / max(width, height)
    return max(round(width * scale), 1), max(round(height * scale), 1)


def resize_to_fit(image: NDArray[np.uint8], long_side: int) -> NDArray[np.uint8]:
    height, width = image.shape[:2]
    size = fitted_size(width, height, long_side)
    return np.asarray(cv2.resize(image, size, interpolation=cv2.INTER_LINEAR), np.uint8)


def padded_side(side: int) -> int:
    """The network's input size for a resized side: a multiple of 32. The picture is centred in it."""
    return -(-side // 32) * 32


class Found(NamedTuple):
    """One image's detections, best first."""

    boxes_xyxy: NDArray[np.float32]  # [found, 4]
    scores: NDArray[np.float32]  # [found]
    labels: NDArray[np.int64]  # [found], positions in the model's classes


def _suppresses(first: NDArray[np.float32], second: NDArray[np.float32], iou: float) -> NDArray[np.bool_]:
    """[6, m] and [6, n], each x1, y1, x2, y2, area and label -> [m, n]: same class and overlap above `iou`."""
    one, other = first[:, :, None], second[:, None]
    shared = (np.minimum(one[2:4], other[2:4]) - np.maximum(one[:2], other[:2])).clip(0).prod(0)
    return (shared > (one[4] + other[4] - shared) * np.float32(iou)) & (one[5] == other[5])


def suppress(
    boxes_xyxy: NDArray[np.float32],
    scores: NDArray[np.float32],
    confidence: float,
    iou: float = 0.7,
    keep: int = 300,
    candidates: int = 30_000,
) -> Found:
    """Greedy per-class NMS of boxes [anchors, 4] and scores [anchors, classes]: the twin of validation's."""
    anchors, labels = np.divmod(np.flatnonzero(scores > np.float32(confidence)), scores.shape[1])
    finite = np.flatnonzero(np.isfinite(boxes_xyxy[anchors]).all(1))
    order = finite[np.argsort(-scores[anchors[finite], labels[finite]], kind="stable")[:candidates]]
    anchors, labels = anchors[order], labels[order]
    boxes = boxes_xyxy[anchors].T
    columns = np.vstack([boxes, (boxes[2:] - boxes[:2]).prod(0), labels], dtype=np.float32)
    kept = np.empty(0, np.intp)
    # A block at a time: it meets the boxes kept so far, and then itself.
    for start in range(0, len(anchors), _NMS_BLOCK):
        block = np.arange(start, min(start + _NMS_BLOCK, len(anchors)))
        block = block[~_suppresses(columns.take(kept, 1), columns.take(block, 1), iou).any(0)]
        pairs = np.triu(_suppresses(columns.take(block, 1), columns.take(block, 1), iou), 1)
        alive = np.ones(len(block), bool)
        for row in np.flatnonzero(pairs.any(1)):
            if alive[row]:
                alive[pairs[row]] = False
        if len(kept := np.append(kept, block[alive])[:keep]) == keep:
            break
    return Found(boxes_xyxy[anchors[kept]], scores[anchors[kept], labels[kept]], labels[kept])


class OnnxDetector:
    """A model from `lowlight export`. Several threads may call one detector at once."""

    def __init__(self, model: str | Path | bytes, threads: int | None = None) -> None:
        """`threads` work on each image: all cores by default, and best 1 when the caller brings its own."""
        import onnxruntime  # training decodes with this file, and need not have ONNX Runtime

        options = onnxruntime.SessionOptions()
        # OpenCV's count keeps within a container's quota, and ONNX Runtime's own does not.
        options.intra_op_num_threads = threads or cv2.getNumberOfCPUs()
        options.log_severity_level = 3
        options.add_session_config_entry("session.force_spinning_stop", "1")
        available = onnxruntime.get_available_providers()
        providers = [name for name in ("CUDAExecutionProvider", "CPUExecutionProvider") if name in available]
        content = model if isinstance(model, bytes) else Path(model).read_bytes()
        try:
            self.session = onnxruntime.InferenceSession(content, options, providers)
        except Exception as error:  # ONNX Runtime's errors have no narrower base
            raise ValueError(f"not a readable ONNX model ({error})") from error
        self.metadata = json.loads(self.session.get_modelmeta().custom_metadata_map.get(METADATA_KEY, "{}"))
        if (version := self.metadata.get("format_version")) is None:
            raise ValueError("not a model from `lowlight export`: it names no classes")
        if version != FORMAT_VERSION:
            raise ValueError(f"the model has format version {version}, and this release reads {FORMAT_VERSION}")
        self.classes: list[str] = self.metadata["classes"]
        self.image_size: int = self.metadata["image_size"]
        self.confidence: float = self.metadata["confidence"]

    def detect(self, image: NDArray[np.uint8], confidence: float | None = None) -> Found:
        """RGB pixels [height, width, 3] -> the detections above `confidence`, in those pixels."""
        picture = resize_to_fit(image, self.image_size)
        height, width = picture.shape[:2]
        canvas = np.full((1, 3, padded_side(height), padded_side(width)), PADDING, np.float32)
        top, left = (canvas.shape[2] - height) // 2, (canvas.shape[3] - width) // 2
        canvas[0, :, top : top + height, left : left + width] = cv2.split(picture)
        canvas /= 255
        boxes, scores = self.session.run(["boxes_xyxy", "scores"], {"images": canvas})
        found = suppress(boxes[0], scores[0], self.confidence if confidence is None else confidence)

        source = np.array(image.shape[1::-1])
        points = (found.boxes_xyxy.reshape(-1, 2, 2) - (left, top)) * (source / (width, height))
        boxes_xyxy = points.clip(0, source).reshape(-1, 4).astype(np.float32)
        visible = (boxes_xyxy[:, 2:] > boxes_xyxy[:, :2]).all(1)
        return Found(boxes_xyxy[visible], found.scores[visible], found.labels[visible])

    def records(self, found: Found, image: str | int) -> list[dict[str, Any]]:
        """Detections as `lowlight predict` writes them, with `image` as the picture's name."""
        return [
            {"image": image, "label": self.classes[label], "score": round(score, 5), "box": [round(x, 2) for x in box]}
            for box, score, label in zip(*(column.tolist() for column in found), strict=True)
        ]

    def predict(self, encoded: bytes, image: str | int = 0, confidence: float | None = None) -> list[dict[str, Any]]:
        """The records for one encoded image. Raises ValueError if it cannot be read."""
        return self.records(self.detect(decode_image(encoded), confidence), image)
