"""What no ground reflects. Each test looks at a scene's clear pixels, and passes deserts, water and snow."""

from collections.abc import Iterator

import numpy as np

from features.notes import Note
from features.scenes.evidence import Basis
from features.scenes.scene import UNCALIBRATED, Scene
from features.scenes.survey import MIN_PIXELS, Survey
from features.sensors import ROLES
from features.sensors.definition import UNKNOWN_LEVEL

# Atmospheric correction leaves shadow a little below zero, and water a little further.
TOO_DARK_LAND, TOO_DARK_WATER = -0.03, -0.06
# Shares of the clear pixels.
SOME, MANY, MOST = 0.02, 0.1, 0.5
NEXT_TO_NOTHING = 0.002
FAR_ABOVE_ONE = 2
# The side of a Sentinel-2 tile at 60 m.
WHOLE_TILE = 1_830

NEGATIVE = Note(
    "many of its clear pixels are negative, as when an offset is removed twice",
    "许多晴空像元为负值，偏移量可能被减了两次",
)
CLIPPED = Note(
    "its land is black in the blue and the red, as when an offset is removed twice and the negatives are cut off",
    "陆地在蓝光和红光波段为零，偏移量可能被减了两次且负值已被截断",
)
TOO_BRIGHT = Note("its ground would reflect far above 1", "地表反射率远大于 1")
TOO_DARK = Note("its ground would reflect next to nothing", "地表反射率几乎为零")


def is_reflectance(scene: Scene) -> bool:
    """Whether the tests apply. A lone band may be an index under a band's name, and says too little."""
    return len(scene.sensor.reflective_roles) > 1 and scene.level != UNCALIBRATED


def _roles(scene: Scene) -> tuple[str, ...]:
    """The bands to look at. Those of a product or an item are scaled alike, so three stand for all."""
    roles = scene.sensor.reflective_roles
    few = tuple(role for role in roles if role in ("blue", "red", "nir"))
    return few if scene.version and few else roles


def negative_share(survey: Survey) -> float:
    """The share of clear pixels that are well below zero, in red or blue."""
    limit = np.where(survey.role("nir") < -TOO_DARK_LAND, TOO_DARK_WATER, TOO_DARK_LAND)
    return survey.share((survey.role("red") < limit) | (survey.role("blue") < limit))


def _is_too_bright(survey: Survey, middle: dict[str, float]) -> bool:
    """Cloud and snow can reflect more than 1, but they are as bright in the visible as in the near infrared."""
    nir, red = survey.role("nir"), survey.role("red")
    visible = np.fmin(red, survey.role("blue"))
    return (
        max(middle.values()) > FAR_ABOVE_ONE
        or survey.share(nir > np.maximum(1, 2 * red)) > SOME
        or survey.share(nir > np.maximum(1, 1.3 * visible)) > 2 * MANY
    )


def _is_too_dark(middle: dict[str, float], top: dict[str, float]) -> bool:
    """Water is as dark as this in the infrared, but not in the blue, and has no step up to the near infrared."""
    nir, red, blue = (middle.get(role, np.nan) for role in ("nir", "red", "blue"))
    is_black = max(map(abs, (*top.values(), *middle.values()))) < NEXT_TO_NOTHING
    is_dim_land = max(top.values()) < 0.07 and nir > max(1.5 * red, NEXT_TO_NOTHING / 2) and nir > 2.5 * blue
    # One band in other units than the rest, over ground that is neither water nor snow.
    is_land = max(middle.values()) > max(0.12, 1.5 * red) and red < 0.3
    return is_black or is_dim_land or (is_land and min(map(abs, top.values())) < NEXT_TO_NOTHING / 2)


def _is_clipped(survey: Survey) -> bool:
    """Zero is read as no data, so a blue band that is missing where the others are there counts too."""
    if not survey.scene.sensor.band_for("blue") or _is_as_shipped(survey.scene):
        return False
    is_land = survey.role("nir") > 0.05
    has_no_blue = survey.share(is_land & ~(survey.role("blue") > NEXT_TO_NOTHING / 10)) > 0.75
    return has_no_blue and survey.share(is_land & (survey.role("red") < 2 * NEXT_TO_NOTHING)) > SOME


def _is_as_shipped(scene: Scene) -> bool:
    """Whether a whole tile is read by its own metadata, so that negatives are more likely deep winter shadow."""
    is_beyond_doubt = scene.evidence.offset == Basis.METADATA and not scene.alternative
    return bool(scene.version) and is_beyond_doubt and min(scene.grid.shape) >= WHOLE_TILE


def wrong_units(survey: Survey) -> Note | None:
    """Why the scene's values cannot be reflectance, if they cannot."""
    clear = {role: survey.role(role)[survey.clear] for role in _roles(survey.scene)}
    clear = {role: kept for role, values in clear.items() if len(kept := values[np.isfinite(values)]) >= MIN_PIXELS}
    if not clear:
        return None
    levels = {role: np.percentile(values, (50, 99)).tolist() for role, values in clear.items()}
    middle, top = ({role: pair[at] for role, pair in levels.items()} for at in (0, 1))
    if _is_too_bright(survey, middle):
        return TOO_BRIGHT
    if negative_share(survey) > (MOST if _is_as_shipped(survey.scene) else MANY):
        return NEGATIVE
    if _is_clipped(survey):
        return CLIPPED
    return TOO_DARK if _is_too_dark(middle, top) else None


def _impossible_shapes(survey: Survey) -> Iterator[tuple[np.ndarray, float, Note]]:
    """The pixels of each shape of spectrum that ground does not have, the share of them to allow, and the shape."""
    blue, green, red, edge1, edge2, edge3, nir, _, swir1, swir2 = map(survey.role, ROLES)
    # Landsat 8 under Sentinel-2's numbers: the red edge holds the near and short-wave infrared.
    yield (
        (edge2 > np.maximum(0.1, red)) & (edge3 < 0.9 * edge2 - 0.01),
        MOST,
        Note("falls along the red edge", "在红边下降"),
    )
    is_steep = np.isnan(edge3) & (edge1 > np.maximum(red + 0.15, 2.5 * red))
    yield is_steep, MANY, Note("reaches the near infrared's level in the first red edge", "在第一红边即达近红外水平")
    # Landsat 8 under Landsat 7's numbers, and the reverse, or bands in another order.
    is_late = (swir1 > np.maximum(nir + 0.15, 2.8 * nir)) & (swir2 < 0.8 * swir1) & np.isnan(edge1)
    yield is_late, MANY, Note("steps up only after the near infrared", "在近红外之后才陡升")
    is_peak = (red > np.maximum(2 * green, green + 0.1)) & (red > nir + 0.03)
    is_peak |= ~(np.fmax(green, blue) > 0.5 * red) & (red > np.maximum(0.2, 2 * nir))
    yield is_peak, MANY, Note("peaks in the red", "在红光处出现峰值")
    yield (
        (blue > np.maximum(2 * green, green + 0.1)) & (blue > red + 0.1),
        MANY,
        Note("peaks in the blue", "在蓝光处出现峰值"),
    )
    # Sentinel-2 under Landsat 8's numbers. Burnt ground has this shape too, so it counts only against a guess.
    is_guess = survey.scene.evidence.sensor in (Basis.NAME, Basis.FOLDER) and survey.scene.level == UNKNOWN_LEVEL
    if is_guess and np.isnan(edge1).all():
        is_rising = (swir2 > np.maximum(swir1, 1.7 * red)) & (swir1 > nir + 0.02)
        yield is_rising, MOST, Note("rises through the short-wave infrared like a red edge", "在短波红外像红边一样上升")


def wrong_bands(survey: Survey) -> Note | None:
    """Why the scene's bands cannot be the ones that they are taken for, if they cannot."""
    shapes = (shape for pixels, most, shape in _impossible_shapes(survey) if survey.share(pixels) > most)
    return next((Note(f"its spectrum {shape}", f"其光谱{shape.zh}") for shape in shapes), None)
