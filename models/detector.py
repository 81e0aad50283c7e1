"""The one detector: enhancer, backbone, neck and head."""

from typing import Self

from torch import Tensor, nn

from models.architecture import Architecture
from models.backbone import Backbone
from models.head import Head, Predictions, decode_boxes
from models.necks import NECKS
from models.sci import SCI
from models.zero_dce import ZeroDCE

ENHANCERS = {"none": nn.Identity, "sci": SCI, "zero-dce": ZeroDCE}


class Detector(nn.Module):
    """Takes RGB in 0 to 1, [batch, 3, height, width], with both sides multiples of 32."""

    def __init__(self, architecture: Architecture, class_count: int) -> None:
        super().__init__()
        self.architecture, self.class_count = architecture, class_count
        self.backbone = Backbone(architecture)
        self.neck = NECKS[architecture.neck](architecture)
        self.head = Head(architecture, class_count)
        # Fitted on its own beforehand, then frozen.
        self.enhancer = ENHANCERS[architecture.enhancer]().requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.enhancer.eval()
        return self

    def features(self, enhanced: Tensor) -> list[Tensor]:
        """The maps that the head reads, at strides 8, 16 and 32."""
        return self.neck(*self.backbone(enhanced))

    def forward(self, images: Tensor) -> Predictions:
        return self.head(self.features(self.enhancer(images)))

    def detect(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Boxes as xyxy in pixels, [batch, anchors, 4], and scores, [batch, anchors, classes], before NMS."""
        predictions = self(images)
        return decode_boxes(predictions.box_logits, predictions.anchors), predictions.class_logits.float().sigmoid()
