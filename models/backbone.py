"""YOLOv8's backbone, with a choice of block and of final pooling."""

from torch import Tensor, nn

from models.architecture import Architecture
from models.blocks import C2f
from models.layers import conv_block
from models.pooling import POOLINGS


class Backbone(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        c3, c4, c5 = architecture.widths

        def stage(width: int, repeats: int) -> nn.Module:
            block = C2f(width, width, repeats, residual=True, kind=architecture.block)
            return nn.Sequential(conv_block(width // 2, width, 3, 2), block)

        self.stem = conv_block(3, c3 // 4, 3, 2)
        self.stage2, self.stage3, self.stage4, self.stage5 = stage(c3 // 2, 1), stage(c3, 2), stage(c4, 2), stage(c5, 1)
        self.pooling = POOLINGS[architecture.pooling](c5)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Maps at strides 8, 16 and 32."""
        b3 = self.stage3(self.stage2(self.stem(images)))
        b4 = self.stage4(b3)
        return b3, b4, self.pooling(self.stage5(b4))
