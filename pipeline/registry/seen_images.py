"""What a version records of its training images, and which of the workspace's images that makes seen."""

from collections.abc import Mapping

from components.data.dataset import Dataset
from components.data.duplicates import decode_signatures
from components.data.picture_hashes import copies_among, picture_hashes
from components.data.shards import open_shards, open_signatures
from pipeline.workspace import Workspace


def hashes_of(workspace: Workspace, subset: Dataset) -> dict[str, str]:
    """The picture hash of each image, by its SHA-256."""
    if (signatures := open_signatures(workspace.shards)) is None:
        signatures = decode_signatures(subset)
    else:
        positions = {sample.name: at for at, sample in enumerate(open_shards(workspace.shards).samples)}
        signatures = signatures[[positions[sample.name] for sample in subset.samples]]
    return dict(zip((sample.digest for sample in subset.samples), picture_hashes(signatures), strict=True))


def seen_images(
    workspace: Workspace, trained_on: Mapping[str, str], train: Dataset, val: Dataset, similarity: float
) -> frozenset[str]:
    """The SHA-256 of each image in `trained_on`, and of each copy of one in `val`."""
    # The split has compared the present training images with `val`, and by more than their hashes.
    others = trained_on.keys() - {sample.digest for sample in train.samples}
    copies = copies_among(hashes_of(workspace, val), (trained_on[digest] for digest in others), similarity)
    return frozenset(trained_on.keys() | copies)
