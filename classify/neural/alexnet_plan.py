"""The layers of the patch network and its training settings, which training and prediction share."""

from pydantic import Field

from features.settings import Settings

# Five 3×3 convolutions, as (filters, whether overlapping 3×3 pooling follows), then two dense layers.
CONVOLUTIONS = ((24, True), (48, True), (48, False), (48, False), (32, True))
DENSE_UNITS = (96, 96)


class AlexNetPlan(Settings):
    """The size of a patch and how the network is trained."""

    patch_size: int = Field(ge=1)
    steps: int = Field(ge=1)
    batch_size: int = Field(ge=1)
    rate: float = Field(gt=0)
    dropout: float = Field(ge=0, lt=1)
