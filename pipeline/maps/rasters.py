"""The rasters that a run writes. Dicts of images are keyed by their names."""

from dataclasses import dataclass

from pipeline.maps.legend import OUTSIDE

# The values of UNFAMILIARITY.
FAMILIAR, UNFAMILIAR = 1, 2


@dataclass(frozen=True)
class RasterOutput:
    """A uint8 raster of a run. `nodata` is None where 0 is a value, and `subject` starts a message about it."""

    name: str
    nodata: int | None
    subject: str

    @property
    def file(self) -> str:
        """Its file's name in the run folder."""
        return f"{self.name}.tif"


CLASS_MAP = RasterOutput("map", OUTSIDE, "The map")
CLEAR_DAYS = RasterOutput("clear_days", None, "The count of clear days")
CONFIDENCE = RasterOutput("confidence", OUTSIDE, "The confidence")
UNFAMILIARITY = RasterOutput("unfamiliar", OUTSIDE, "The map of unfamiliar land")
RASTERS = {raster.name: raster for raster in (CLASS_MAP, CLEAR_DAYS, CONFIDENCE, UNFAMILIARITY)}
