"""A dataset as a few files: the original encoded images end to end, one table of labels, and a manifest."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from tqdm import tqdm

from components.data.dataset import Dataset, Sample
from components.errors import UserError
from components.files import replacing_folder

FORMAT_VERSION = 1
SHARD_BYTES = 256 << 20
MANIFEST = "manifest.json"
LABELS = "labels.safetensors"
SIGNATURES = "signatures.safetensors"


def _damaged(path: Path, cause: str) -> UserError:
    return UserError(f"{path} is damaged: {cause}. Restore it with `dvc checkout --force`, or run `lowlight download`.")


def _shard_path(folder: Path, number: int) -> Path:
    return folder / f"images-{number:05d}.bin"


@dataclass(frozen=True)
class _ShardImages:
    """Holds no open file, so threads and forked processes can share it."""

    folder: Path
    places: Mapping[str, list[int]]  # digest -> shard, offset, length

    def __call__(self, sample: Sample) -> bytes:
        shard, offset, length = self.places[sample.digest]
        path = _shard_path(self.folder, shard)
        with path.open("rb") as file:
            file.seek(offset)
            encoded = file.read(length)
        if hashlib.sha256(encoded).hexdigest() != sample.digest:
            raise _damaged(path, f"the bytes of {sample.name} do not match their checksum")
        return encoded


def _write_images(dataset: Dataset, folder: Path, shard_bytes: int) -> tuple[dict[str, list[int]], list[int]]:
    places: dict[str, list[int]] = {}
    sizes: list[int] = []
    for sample in tqdm(dataset.samples, "Writing shards", unit=" images", disable=None, delay=1, leave=False):
        if sample.digest in places:
            continue
        encoded = dataset.encoded(sample)
        if hashlib.sha256(encoded).hexdigest() != sample.digest:
            raise UserError(f"{sample.name} changed while it was being read. Run the command again.")
        if not sizes or sizes[-1] >= shard_bytes:
            sizes.append(0)
        places[sample.digest] = [len(sizes) - 1, sizes[-1], len(encoded)]
        with _shard_path(folder, len(sizes) - 1).open("ab") as file:
            sizes[-1] += file.write(encoded)
    return places, sizes


def write_shards(
    dataset: Dataset, folder: Path, signatures: NDArray[np.uint8] | None = None, shard_bytes: int = SHARD_BYTES
) -> None:
    """Replace `folder`. The same dataset always gives the same bytes. `signatures` spare the split a second decode."""
    samples = dataset.samples
    with replacing_folder(folder) as scratch:
        places, sizes = _write_images(dataset, scratch, shard_bytes)
        table = {
            "name": dataset.name,
            "classes": dataset.classes,
            "category_ids": dataset.category_ids,
            "places": places,
            "samples": [
                [s.name, s.digest, s.width, s.height, len(s.labels), dict(s.attributes), s.subset, s.upright]
                for s in samples
            ],
        }
        files = {
            LABELS: {
                "table": np.frombuffer(json.dumps(table, sort_keys=True, separators=(",", ":")).encode(), np.uint8),
                "boxes_xyxy": np.concatenate([np.zeros((0, 4), np.float64), *(s.boxes_xyxy for s in samples)]),
                "labels": np.concatenate([np.zeros(0, np.int64), *(s.labels for s in samples)]),
                "crowd": np.concatenate([np.zeros(0, np.bool_), *(s.crowd for s in samples)]),
            }
        }
        if signatures is not None:
            files[SIGNATURES] = {"signatures": signatures}
        manifest: dict[str, Any] = {"format_version": FORMAT_VERSION, "shard_bytes": sizes}
        for name, arrays in files.items():
            content = safetensors.numpy.save(arrays)
            (scratch / name).write_bytes(content)
            manifest[_checksum_key(name)] = hashlib.sha256(content).hexdigest()
        (scratch / MANIFEST).write_bytes(json.dumps(manifest, indent=2).encode() + b"\n")


def _checksum_key(name: str) -> str:
    return f"{Path(name).stem}_sha256"


def _read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    if not path.is_file():
        raise UserError(f"{folder} holds no shards. Run `dvc repro`, or `lowlight download` first.")
    try:
        manifest = dict(json.loads(path.read_bytes()))
        if manifest["format_version"] > FORMAT_VERSION:
            raise UserError(
                f"{folder} has shard format {manifest['format_version']}, and this lowlight reads up to "
                f"{FORMAT_VERSION}. Upgrade lowlight, or run `lowlight download` to write the shards again."
            )
        sizes = list(manifest["shard_bytes"])
    except (ValueError, KeyError, TypeError) as error:
        raise _damaged(path, "it is not a manifest") from error
    for number, size in enumerate(sizes):
        shard = _shard_path(folder, number)
        if not shard.is_file() or shard.stat().st_size != size:
            raise _damaged(shard, f"it is missing or does not hold {size} bytes")
    return manifest


def _read_arrays(path: Path, manifest: dict[str, Any]) -> dict[str, NDArray[Any]]:
    content = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(content).hexdigest() != manifest.get(_checksum_key(path.name)):
        raise _damaged(path, "it is missing or does not match its checksum")
    return safetensors.numpy.load(content)


def open_signatures(folder: Path) -> NDArray[np.uint8] | None:
    """Each sample's `duplicates.signature`, in order, or None if the shards were written without them."""
    manifest = _read_manifest(folder)
    if _checksum_key(SIGNATURES) not in manifest:
        return None
    return _read_arrays(folder / SIGNATURES, manifest)["signatures"]


def open_shards(folder: Path) -> Dataset:
    """Reads the labels only. Each image is checked against its checksum when it is read."""
    arrays = _read_arrays(folder / LABELS, _read_manifest(folder))
    table = json.loads(arrays["table"].tobytes())
    samples, start = [], 0
    for name, digest, width, height, count, attributes, subset, upright in table["samples"]:
        rows = slice(start, start := start + count)
        boxes_xyxy, labels, crowd = arrays["boxes_xyxy"][rows], arrays["labels"][rows], arrays["crowd"][rows]
        samples.append(Sample(name, digest, width, height, boxes_xyxy, labels, crowd, attributes, subset, upright))
    return Dataset(
        name=table["name"],
        classes=tuple(table["classes"]),
        category_ids=tuple(table["category_ids"]),
        samples=tuple(samples),
        encoded=_ShardImages(folder.resolve(), table["places"]),
    )
