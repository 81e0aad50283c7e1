"""A dataset as a COCO annotation file."""

from typing import Any

from components.data.dataset import Dataset


def to_coco(dataset: Dataset) -> dict[str, Any]:
    """An image's id is its position plus one. Category ids are the source's."""
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image_id, sample in enumerate(dataset.samples, 1):
        image: dict[str, Any] = {
            "id": image_id,
            "file_name": sample.name,
            "width": sample.width,
            "height": sample.height,
        }
        if sample.subset:
            image["subset"] = sample.subset
        if sample.attributes:
            image["attributes"] = dict(sample.attributes)
        images.append(image)
        rows = zip(sample.boxes_xyxy.tolist(), sample.labels.tolist(), sample.crowd.tolist(), strict=True)
        for (x1, y1, x2, y2), label, crowd in rows:
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": dataset.category_ids[label],
                    "bbox": [x1, y1, x2 - x1, y2 - y1],
                    "area": (x2 - x1) * (y2 - y1),
                    "iscrowd": int(crowd),
                }
            )
    categories = [{"id": id_, "name": name} for id_, name in zip(dataset.category_ids, dataset.classes, strict=True)]
    return {
        "info": {"description": dataset.name},
        "images": images,
        "annotations": annotations,
        "categories": categories,
    }
