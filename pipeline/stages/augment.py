"""The `augment` stage: versions the gamma and contrast treatment. It stores settings, never treated pixels."""

from typing import TYPE_CHECKING

from PIL import Image

from components.files import replacing
from components.lighting import write_treatment
from components.lighting_preview import example_tiles, preview_sheet
from pipeline.subsets import open_subsets
from pipeline.workspace import Workspace

if TYPE_CHECKING:
    from pipeline.params import Params


def run(workspace: Workspace, params: "Params") -> None:
    ranges, conditions = params.augment.train, params.augment.evaluate
    (training,) = open_subsets(workspace, "train")
    sheet = preview_sheet(example_tiles(training), params.augment)
    preview = workspace.lighting_ranges.with_name("preview.png")
    with replacing(preview) as scratch:
        Image.fromarray(sheet).save(scratch)
    write_treatment(workspace.lighting_ranges, ranges)
    write_treatment(workspace.lighting_conditions, conditions)

    print(
        "Training: gamma {:g} to {:g} and contrast {:g} to {:g},".format(*ranges.gamma, *ranges.contrast),
        f"on {ranges.probability:.0%} of images",
    )
    gamma, contrast = (", ".join(f"{v:g}" for v in axis) or "none" for axis in (conditions.gamma, conditions.contrast))
    print(f"Evaluation: gamma {gamma}; contrast {contrast}")
    print(f"Preview: {preview.relative_to(workspace.root)}")
