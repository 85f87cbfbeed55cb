"""The [rules] table of the config."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from features.settings import Settings
from pipeline.inputs.settings import Name


class RuleSettings(Settings):
    """For `cropmap rules`."""

    image: Path | None = None
    """The photograph: GeoTIFF, JPEG, PNG or JPEG 2000."""
    crs: Name | None = None
    """The photograph's coordinate system, such as "EPSG:32650", where it has only a world file."""
    pixel_size: float | None = Field(None, gt=0, le=10_000)
    """The side of a pixel in metres, for a photograph with no coordinate system."""
    white: float | None = Field(None, gt=0)
    """The photograph's value that rules see as 255. By default the top of the bit depth that its values need."""
    legend: tuple[str, ...] = ()
    """What the reference's values, colours or names stand for, such as ["building=3C1098", "ignore=9B9B9B"]."""
    complete: bool | None = None
    """Whether unlabelled land within the reference's bounds is of the `otherwise` class. By default it is only when
    the reference holds a single class, as building footprints do."""
    tune: bool = False
    """Fit the thresholds and scores to the reference."""
    optimiser: Literal["ga", "pso", "ga-pso", "abc"] = "ga-pso"
    """The search that tuning uses."""
    effort: float = Field(1.0, gt=0, le=20)
    """How long tuning searches, relative to the default."""
    refit: bool = True
    """After assessment, tune again on the whole reference, and map with that."""
