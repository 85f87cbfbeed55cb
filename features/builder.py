"""Turn settings into a recipe."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, get_args

from pydantic import Field, field_validator

from features.errors import InputError
from features.formula import names_in, parse_typed, rename
from features.indices import INDICES, indices_for
from features.limits import MAX_FEATURES, refuse_past
from features.recipe import Formula, Neighbour, Recipe, Series, Texture, dated
from features.season_shape import shape_formulas
from features.sensors import ROLES
from features.sensors.registry import is_embedding
from features.settings import Settings

Statistic = Literal["savg", "var", "idm", "contrast", "diss", "ent", "asm", "corr"]
GREY, GUIDE = "GREY", "GUIDE"


class FeatureSettings(Settings):
    """What is computed for each period, besides the bands."""

    indices: tuple[str, ...] = tuple(INDICES)
    """Built-in indices. Those whose bands the sensor lacks are left out."""
    formulas: dict[str, str] = Field(default_factory=dict)
    """Your own features, such as { NDWI = "nd(green, nir)" }. A formula over dated names, such as
    "NDVI_0421 - NDVI_0225", is computed once."""
    season_shape: bool = True
    """NDVI's highest value, amplitude, day of peak and change between periods, and rapeseed's flowering. With auto, off
    unless it is turned on."""
    radar: bool = True
    """Use Sentinel-1 too, where there is some."""
    textures: tuple[Statistic, ...] = get_args(Statistic)
    """GLCM statistics of each period's first principal component. With auto, none unless they are named."""
    texture_radius: int = Field(1, ge=1, le=7)
    """The texture window reaches this many pixels from its centre, so 1 is 3 × 3."""
    grey_levels: int = Field(32, ge=2, le=256)
    """The number of grey levels that textures are computed on."""

    @field_validator("indices")
    @classmethod
    def _known(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if unknown := [name for name in names if name not in INDICES]:
            raise InputError(f"there is no index {unknown[0]}. Choose from {', '.join(INDICES)}, or write a formula.")
        return names

    @field_validator("formulas")
    @classmethod
    def _readable(cls, formulas: dict[str, str]) -> dict[str, str]:
        for name, expression in formulas.items():
            if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,59}", name):
                raise InputError(f"{name!r} cannot name a feature. Use Latin letters, digits and underscores.")
            parse_typed(expression, f"formula {name}")
        return formulas


def build_recipe(series: Sequence[Series], settings: FeatureSettings) -> Recipe:
    """A recipe whose constants are yet to be fitted by `features.fitting`. The first series is the main one."""
    formulas: list[Formula] = []
    textures: list[Texture] = []
    features: list[str] = []
    unplaced = dict(settings.formulas)
    for one in series:
        sensor = one.sensor
        expressions = {name: text for name, text in indices_for(sensor).items() if name in settings.indices}
        offered = [*sensor.bands, *expressions]
        # Indices that are not features can still be used by formulas, and NDVI by the report.
        expressions = indices_for(sensor) | expressions
        known = {name: name for name in (*sensor.bands, *expressions)}
        known |= {role: band for role in ROLES if (band := sensor.band_for(role))}
        for name, expression in list(unplaced.items()):
            if set(names_in(parse_typed(expression, f"formula {name}"))) <= set(known):
                expressions[name] = unplaced.pop(name)
                known[name] = name
                offered.append(name)
        for period in one.periods:
            in_period = {alias: dated(name, period) for alias, name in known.items()}
            formulas += [Formula(dated(name, period), rename(text, in_period)) for name, text in expressions.items()]
            features += [dated(name, period) for name in offered]
            for statistic in () if sensor.radar or is_embedding(sensor) else settings.textures:
                textures.append(
                    Texture(dated(statistic, period), dated(GREY, period), statistic, settings.texture_radius)
                )
                features.append(textures[-1].name)
    whole_season = shape_formulas(series[0]) if settings.season_shape else []
    whole_season += [Formula(name, expression) for name, expression in unplaced.items()]
    features += [formula.name for formula in whole_season]
    recipe = Recipe(tuple(series), tuple(features), (*formulas, *whole_season), tuple(textures))
    _check_names(recipe, settings, unplaced)
    refuse_past(MAX_FEATURES, len(recipe.features), "features", "Use fewer dates or longer periods.")
    return recipe


def _check_names(recipe: Recipe, settings: FeatureSettings, undated: dict[str, str]) -> None:
    built_in = {GREY, *get_args(Statistic), *ROLES, *indices_for(recipe.sensor)}
    built_in |= {band for series in recipe.series for band in series.sensor.bands}
    reserved = built_in | {dated(name, period) for name in built_in for period in recipe.periods}
    reserved |= {formula.name for formula in shape_formulas(recipe.series[0])}
    reserved |= {name for name in settings.formulas if name.startswith(GUIDE)}
    if taken := sorted((reserved | {"x", "y", "class", "row", "group", "sample_id"}) & set(settings.formulas)):
        raise InputError(f"features.formulas: the name {taken[0]} is already in use. Choose another.")
    for name, expression in undated.items():
        unknown = [used for used in names_in(parse_typed(expression, f"formula {name}")) if used not in recipe.layers]
        if unknown:
            culprit = next((used for used in unknown if used not in built_in), unknown[0])
            raise InputError(
                f"features.formulas.{name}: {culprit} is not known here. Use bands ({', '.join(recipe.sensor.bands)}), "
                f"indices and earlier formulas, or else dated names only, such as {recipe.features[0]}."
            )


def with_patches(recipe: Recipe, side: int) -> Recipe:
    """Offer each band's side × side patch as the features, in (band, row, column) order."""
    offsets = range(-(side // 2), side // 2 + 1)
    count = len(recipe.composites) * side**2
    refuse_past(MAX_FEATURES, count, "values in a patch", "Use fewer dates, or a smaller parameters.patch_size.")
    neighbours = tuple(
        Neighbour(f"{layer.name}_r{row}c{column}", layer.name, down, right)
        for layer in recipe.composites
        for row, down in enumerate(offsets)
        for column, right in enumerate(offsets)
    )
    return replace(recipe, neighbours=neighbours, features=tuple(layer.name for layer in neighbours))
