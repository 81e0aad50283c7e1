"""Where a study's settings are not the paper's."""

from collections.abc import Sequence

from components.data.split_config import parse_ratio
from components.studies.study import Row, Study
from components.training.recipe import Recipe

_SPLIT_TOLERANCE = 0.015
_IMAGES_TOLERANCE = 0.01  # a damaged file or two is left out of any copy


def data_differences(study: Study, name: str, class_count: int, counts: Sequence[int]) -> list[str]:
    """`counts` are the images of train, val and test. A dataset is known by its size, since a folder has any name."""
    found, total, public = [], sum(counts), study.dataset
    if class_count != public.classes or abs(total - public.images) > _IMAGES_TOLERANCE * public.images:
        name = "generated demo data" if name == "demo" else name
        found.append(f"data: {name} with {total:,} images, not {public.name} with {public.images:,}")
    shares = parse_ratio(study.split) if study.split else None
    if shares and any(
        abs(count / total - share) > _SPLIT_TOLERANCE for count, share in zip(counts, shares, strict=True)
    ):
        found.append(f"split: {' / '.join(f'{count:,}' for count in counts)} images, not {study.split}")
    return found


def training_differences(study: Study, trained: Sequence[tuple[Row, Recipe]]) -> list[str]:
    paper, ours = study.paper, dict[tuple[str, str], dict[str, None]]()
    for row, recipe in trained:
        pairs = {
            "image size": (recipe.image_size, paper.image_size),
            "starting weights": (recipe.init or "scratch", "scratch"),
        }
        if study.kind != "enhancers":
            pairs |= {
                "recipe": (recipe.name, "paper"),
                "epochs": (recipe.epochs, paper.epochs),
                "batch size": (recipe.batch_size, row.batch_size or paper.batch_size),
                "learning rate": (recipe.learning_rate, paper.learning_rate),
            }
        for setting, (own, theirs) in pairs.items():
            if own != theirs:
                ours.setdefault((setting, str(theirs)), {})[str(own)] = None
    return [f"{setting}: {' or '.join(own)}, not {theirs}" for (setting, theirs), own in ours.items()]
