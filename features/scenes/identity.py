"""Which sensor a raster is from, by the order of evidence. B4 is red on Sentinel-2 and near infrared on Landsat 7."""

import re
from dataclasses import dataclass, field

from features.scenes.evidence import Basis
from features.scenes.rasters import NAME_THE_BANDS, UnnamedBands
from features.scenes.scene import NotAScene
from features.scenes.stack import Stack
from features.sensors import SensorDefinition, sensor_named, sentinel2
from features.sensors.registry import OTHER, SENSORS


@dataclass(frozen=True)
class Identity:
    """A raster's sensor, and the sensor's name for each of the raster's bands that it uses."""

    definition: SensorDefinition
    bands: dict[str, str]
    basis: Basis = field(compare=False)


def family(satellite: str) -> str:
    """The sensor of a satellite as `scenes.sensor` names it: landsat for Landsat-8."""
    return re.sub(r"(?<=landsat)[ _-]?\d$", "", satellite.lower())


def _recognised(stack: Stack, sensors: list[SensorDefinition], basis: Basis, hint: str) -> Identity | None:
    bands, masks = stack.bands, list(stack.masks)
    tries = ((sensor, sensor.recognise(bands, masks, hint)) for sensor in sensors)
    return next((Identity(sensor, own, basis) for sensor, own in tries if own is not None), None)


def as_stated(stack: Stack, satellite: str | None, basis: Basis = Basis.SETTING) -> Identity | None:
    """The raster as one of `satellite`, if its bands can be that satellite's."""
    if not satellite or stack.is_radar:
        return None
    return _recognised(stack, [sensor_named(family(satellite))], basis, satellite.lower())


def by_own_signs(stack: Stack) -> Identity | None:
    """The raster's sensor by a known product's name, its tags, its name, its set of bands, its folders or its mask."""

    def by_hints(*bases: Basis) -> Identity | None:
        for basis, hint in stack.hints:
            named = [
                sensor for sensor in SENSORS if basis in bases and sensor is not OTHER and sensor.is_named_in(hint)
            ]
            if identity := _recognised(stack, named, Basis.METADATA if stack.is_radar else basis, hint):
                return identity
        return None

    by_bands = Basis.SETTING if stack.named_by_user else Basis.METADATA
    with_mask = [sensor for sensor in SENSORS if any(mask.name in stack.layers for mask in sensor.masks)]
    return (
        (stack.product and as_stated(stack, stack.product.satellite, Basis.PRODUCT))
        or by_hints(Basis.METADATA, Basis.NAME)
        or _recognised(stack, SENSORS, by_bands, "")
        or by_hints(Basis.FOLDER)
        or next(filter(None, (_recognised(stack, [own], Basis.METADATA, own.name) for own in with_mask)), None)
    )


def identify(stack: Stack, satellite: str | None, overrules: bool) -> Identity:
    """The raster's sensor. The user's `satellite` settles a doubt, and `overrules` all but a known product's name."""
    own, stated = by_own_signs(stack), as_stated(stack, satellite)
    identity = (stated or own) if overrules and not stack.product else (own or stated)
    bands = stack.bands
    if not identity and stack.named_by_user and set(bands) <= set(sentinel2.ALL_BANDS):
        used = {band: band for band in bands if band in sentinel2.DEFINITION.bands}
        identity = Identity(sentinel2.DEFINITION, used, Basis.SETTING)
    if not identity:
        fault, listed = NotAScene if len(bands) == 1 else UnnamedBands, ", ".join(bands)
        raise fault(
            f"its bands ({listed}) mean different things on different satellites. {NAME_THE_BANDS}, or name the "
            'satellite whose numbers they are, as in scenes.sensor = "landsat-8"',
            f'其波段（{listed}）在不同卫星上含义不同。{NAME_THE_BANDS.zh}；或指定卫星，如 scenes.sensor = "landsat-8"',
        )
    if not identity.bands:
        raise NotAScene("it holds none of the bands that are used", "不含任何所需波段")
    return identity
