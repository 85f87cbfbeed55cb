"""The [areas] and [plan] tables of the config."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, model_validator

from features.settings import Settings
from pipeline.inputs.settings import Name, SampleFileSettings

MAX_POINTS = 100_000
MAX_SQUARES = 5_000


class AreaSettings(Settings):
    """What turns a map into areas: a reference sample, zones and parcels. Each is optional."""

    reference: Path | None = None
    """The sample from `cropmap plan`, with its labels filled in. It gives estimates with intervals."""

    design: Path | None = None
    """The design.json that `cropmap plan` wrote. By default the one beside the reference file."""

    label: Name | None = None
    """The reference file's column of labels, if its name is unusual."""

    relabel: dict[Name, Name] = Field(default_factory=dict)
    """The class that a reference label stands for, as { "winter wheat" = "wheat" }. Give "" to leave its points out."""

    other: Name | None = None
    """The map class that takes reference labels outside the legend. By default one named "other" or "其他"."""

    sampling: Literal["simple", "stratified"] | None = None
    """How a reference sample with no design file was drawn: at random over the whole map ("simple"), or at random in
    each stratum ("stratified"). Leave it out for points chosen by hand or along roads."""

    stratum: Name | None = None
    """For stratified sampling, the column that names each point's stratum. By default its class on the map."""

    strata_ha: dict[Name, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)
    """The hectares in each stratum of that column, as { north = 81200, south = 75800 }."""

    max_shift_m: float | None = Field(default=None, gt=0)
    """A point that was moved further than this from its planned place is not used. By default 30 m, or one pixel if
    that is more."""

    partial_survey: bool = False
    """The survey of squares recorded only some classes, so the rest of each square is none of them."""

    zones: Path | None = None
    """Polygons, such as townships, to add the mapped areas up by."""

    zone_name: Name | None = None
    """The column that names each zone. By default the one that looks most like names."""

    parcels: Path | None = None
    """Polygons that each get their majority class and its share."""

    class_names: dict[int, Name] = Field(default_factory=dict)
    """Names for the values of a map that carries none, as { 1 = "wheat", 2 = "rapeseed" }."""

    reference_file: SampleFileSettings | None = None
    """How to read the reference file, with the keys of [sample_file], as { crs = "EPSG:4548" }."""

    zones_file: SampleFileSettings | None = None
    """How to read the zones, with the keys of [sample_file], as { layer = "townships" }."""

    parcels_file: SampleFileSettings | None = None
    """How to read the parcels, with the keys of [sample_file]."""

    @model_validator(mode="after")
    def _one_design(self) -> "AreaSettings":
        if (self.design or self.sampling) and not self.reference:
            raise ValueError("design and sampling describe a reference sample; give reference too")
        if self.design and self.sampling:
            raise ValueError("a design file already says how the sample was drawn; remove sampling")
        if (self.stratum or self.strata_ha) and not (self.stratum and self.strata_ha and self.sampling == "stratified"):
            raise ValueError('stratum, strata_ha and sampling = "stratified" go together; give all three')
        return self


class PlanSettings(Settings):
    """How large a reference sample `cropmap plan` draws, and of what."""

    precision: float = Field(default=0.1, gt=0, lt=1)
    """The half-width of the 95% interval to aim for, as a share of a class's area. 0.1 is ±10%."""

    classes: list[Name] = Field(default_factory=list)
    """The classes that should reach that precision. By default those with 5% or more of the land that is not other."""

    size: int | None = Field(default=None, ge=2, le=MAX_POINTS)
    """The number of points or squares, if the budget decides it and not the precision."""

    min_per_class: int = Field(default=50, ge=2)
    """The fewest points in any map class, so that rare classes are assessed too."""

    expected_accuracy: float = Field(default=0.8, gt=0, lt=1)
    """A guess at the map's kappa. A lower one gives a larger sample; a wrong one never biases the estimate."""

    squares: float | None = Field(default=None, gt=0)
    """Draw squares of about this side in metres, to be surveyed whole, in place of points."""

    class_names: dict[int, Name] = Field(default_factory=dict)
    """Names for the values of a map that carries none, as { 1 = "wheat", 2 = "rapeseed" }."""
