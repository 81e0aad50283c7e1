"""How large an input may be. The limit on pixels is the decoder's, in `components.serving.runtime`."""

BOXES_PER_IMAGE = 10_000
CLASSES = 10_000
IMAGE_BYTES = 512 << 20
LABEL_BYTES = 16 << 20  # a file about one image, or a list of classes
LIST_BYTES = 1 << 30  # a file about the whole dataset: COCO, a list of images, attributes
ARCHIVE_MEMBERS = 5_000_000
UNPACKED_BYTES = 1 << 40
# Images hardly compress, so a large archive that grows this much is no dataset.
EXPANSION = 100
EXPANSION_FROM_BYTES = 1 << 30


def spelled(size: int) -> str:
    """A number of bytes as people read it."""
    power = min(max(size.bit_length() - 1, 0) // 10, 4)
    return f"{size / 1024**power:.4g} {('bytes', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"
