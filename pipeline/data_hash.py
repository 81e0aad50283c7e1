"""What ties a model to the images that it learnt from and was chosen on."""

import hashlib

from components.data.dataset import Dataset


def data_hash(train: Dataset, val: Dataset) -> str:
    return hashlib.sha256((train.fingerprint + val.fingerprint).encode()).hexdigest()
