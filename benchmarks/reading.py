"""How the time and memory of `lowlight download` grow: `python -m benchmarks.reading 25000 100000`.

The images are generated and tiny, with ten boxes each, so this measures labels and bookkeeping, not decoding.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

FORMATS = ("yolo", "coco", "voc")
BOXES_EACH = 10


def write_source(folder: Path, format_name: str, images: int) -> None:
    from tests.dataset_files import WRITERS, generated_dataset, write

    classes = [f"class {number}" for number in range(12)]
    dataset = generated_dataset(0, images, classes, (BOXES_EACH, BOXES_EACH + 1), sides=(16, 33), pictures=256)
    for number, (name, content) in enumerate(WRITERS[format_name](dataset)):
        # Bytes after an image's end make each file a different one.
        write(folder, {name: content + str(number).encode() if isinstance(content, bytes) else content})


def measure(workspace: Path) -> tuple[float, float]:
    """CPU seconds and peak resident MiB."""
    process = subprocess.Popen([sys.executable, "-m", "pipeline", "download"], cwd=workspace, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit("lowlight download failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=int, nargs="*", default=[25_000, 100_000])
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    arguments = parser.parse_args()
    print("| Format | Images | Boxes | CPU s | CPU ms an image | Peak MiB |\n|---|--:|--:|--:|--:|--:|")
    for format_name in arguments.formats:
        for images in arguments.images:
            workspace = Path(tempfile.mkdtemp(prefix="lowlight-benchmark-"))
            try:
                # In another process, because a child's peak memory starts from its parent's.
                with ProcessPoolExecutor(1) as pool:
                    pool.submit(write_source, workspace / "source", format_name, images).result()
                (workspace / "params.yaml").write_text("data: {source: source}\n")
                seconds, peak = measure(workspace)
                read = json.loads((workspace / "data/report/metrics.json").read_bytes())
            finally:
                shutil.rmtree(workspace)
            cells = (
                f"{read['images']:,} | {read['boxes']:,} | {seconds:.1f} | {1000 * seconds / images:.2f} | {peak:.0f}"
            )
            print(f"| {format_name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
