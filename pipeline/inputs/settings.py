"""The [sample_file] and [classes] tables of the config."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, field_validator

from features.settings import Settings

# Class codes, EPSG codes and column numbers are often written without quotes.
Name = Annotated[str, BeforeValidator(lambda value: str(value) if type(value) in (int, float) else value)]


class SampleFileSettings(Settings):
    """How to read the sample file. Most files need none of these."""

    crs: Name | None = None
    """The coordinate system, such as "EPSG:4548", "GCJ-02" (Amap, Tencent) or "BD-09" (Baidu). It overrules the
    file's own, and its name."""

    encoding: str | None = None
    """The text encoding, such as "cp1254". Unicode and the usual Windows code pages need no setting."""

    decimal: Literal[".", ","] | None = None
    """The decimal mark, for a table that does not show whether 1,234 is about one or about a thousand."""

    sheet: Name | None = None
    """The sheet of a workbook, by name or by number from 1. Needed when several hold a table."""

    layer: Name | None = None
    """The layer of a GeoPackage, the file in a zip, or the folder of a KML file."""

    x: Name | None = None
    """The column of longitudes or eastings, if its name is unusual."""

    y: Name | None = None
    """The column of latitudes or northings, if its name is unusual."""

    geometry: Name | None = None
    """The column that holds each whole place, as WKT, GeoJSON or an ODK geopoint or geoshape, if several do."""

    id: Name | None = None
    """The column that names each sample in the outputs. By default a column such as `id`, else the row number."""

    field: Name | None = None
    """The column that says which field a sample is from; by default one such as `field_id`, and "" for none.
    Samples of one field stay on one side of every split."""

    pixels_per_field: int | None = Field(default=None, ge=1)
    """The most pixels taken from one polygon. By default 50, and fewer when that would give over 20,000 in all."""

    allow_outside: bool = False
    """Go on when most samples lie outside the region, as when a province's file is used for one county."""

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except LookupError:
            raise ValueError(f'"{name}" is not a text encoding; use a name such as "utf-8" or "gbk"') from None
        return name


class ClassSettings(Settings):
    """Changes to the classes of the sample file. Names match whatever their case and surrounding spaces."""

    rename: dict[Name, Name] = Field(default_factory=dict)
    """New names, as { old = "new" }. Classes that get the same name are merged before training."""

    drop: list[Name] = Field(default_factory=list)
    """Classes whose samples are not used, by their old or new name."""

    keep: list[Name] = Field(default_factory=list)
    """The classes that stay on the map; the rest are merged after classification. Empty keeps them all."""

    other: Name = "other"
    """The name of the class into which those not in `keep` are merged."""

    @field_validator("drop", "keep", mode="before")
    @classmethod
    def _one_or_many(cls, names: object) -> object:
        return [names] if isinstance(names, str | int) else names
