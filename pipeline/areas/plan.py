"""`cropmap plan`: draw a reference sample from a map, and write it for the field."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from classify.area import Z95
from features.errors import InputError
from features.limits import refuse_past
from features.projection import transformer
from pipeline.areas.allocation import expected_margins, sizes_for_precision, sizes_for_total
from pipeline.areas.design import DESIGN_FILE, Design, Unit
from pipeline.areas.drawing import count_pixels, draw_pixels, land_outline, occupied_squares, read_squares
from pipeline.areas.layerfiles import write_geopackage, write_kml
from pipeline.areas.notes import WARNINGS
from pipeline.areas.reference import OTHER_NAMES, trained_classes
from pipeline.areas.settings import MAX_POINTS, MAX_SQUARES, PlanSettings
from pipeline.areas.tables import mapped_hectares
from pipeline.csvfile import write_csv
from pipeline.inputs.columns import listed
from pipeline.inputs.geometry import reproject
from pipeline.inputs.labels import label_key
from pipeline.maps.geodesy import LONLAT, M2_PER_HA, pixel_areas, pixel_size
from pipeline.maps.mapfile import ClassMap, open_map
from pipeline.maps.opening import is_marked
from pipeline.maps.tally import CODES, tally_map

PLAN_FILES = ("sample.csv", "sample.gpkg", "sample.kml", DESIGN_FILE)
MAIN_CLASS_SHARE = 0.05
PILOT_SQUARES, FEWEST_SQUARES = 200, 50
MAX_SQUARE_PIXELS = 2_000
DEGREE_DECIMALS = 7
# With no vowel, no spreadsheet takes an id for a date or a number.
ID_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"


@dataclass(frozen=True)
class Plan:
    """A drawn sample. `classes` has `class`, `mapped_ha`, `samples` and `expected_precision` (0.1 is ±10%).

    It ends with a column for each of the map's marks.
    """

    design: Design
    classes: pd.DataFrame


def make_plan(class_map: ClassMap | Path | Sequence[Path], settings: PlanSettings, folder: Path, seed: int = 0) -> Plan:
    """Write sample.csv, sample.gpkg, sample.kml and design.json into `folder`.

    The sample is in random order, so its ids say nothing of the map and any first part of it is a random sample too.
    """
    refuse_replacing_plan(folder)
    if not isinstance(class_map, ClassMap):
        class_map = open_map(class_map, settings.class_names)
    plan = draw_plan(class_map, settings, seed)
    layer = _field_layer(plan.design)
    folder.mkdir(parents=True, exist_ok=True)
    write_csv(pd.DataFrame(layer.drop(columns="geometry")), folder / "sample.csv")
    # Without the columns of coordinates, which would go stale when a point is dragged.
    write_geopackage(layer.drop(columns=["lon", "lat"]), folder / "sample.gpkg")
    write_kml(layer.drop(columns=["lon", "lat"]), folder / "sample.kml")
    plan.design.write(folder / DESIGN_FILE)
    return plan


def refuse_replacing_plan(folder: Path) -> None:
    """Raise if `folder` holds a plan. Its labels or its design may be the only copy."""
    for name in PLAN_FILES:
        if (folder / name).exists():
            raise InputError(f"{folder / name} exists, and may belong to field work under way. Choose another --out.")


def draw_plan(class_map: ClassMap, settings: PlanSettings, seed: int) -> Plan:
    """Draw the sample without writing it."""
    mapped = mapped_hectares(tally_map(class_map), class_map.legend)
    mapped = mapped[mapped > 0]
    if mapped.empty:
        raise InputError(f"{class_map.parts[0].path} has no classified pixel, so there is nothing to sample.")
    draw, path = _draw_squares if settings.squares else _draw_points, class_map.parts[0].path
    targets = _targets(mapped, settings, trained_classes(path).other)
    x, y, details, classes, squares = draw(class_map, mapped, targets, settings, np.random.default_rng(seed))
    places = np.round(transformer(class_map.grid.crs, LONLAT).transform(x, y), DEGREE_DECIMALS).T
    # A prefix of the plan's own, so that labels are never joined to another plan's design.
    prefix = "".join(ID_LETTERS[byte % len(ID_LETTERS)] for byte in hashlib.sha256(places.tobytes()).digest()[:3])
    units = [
        Unit(id=f"{prefix}-{number:0{len(str(len(places)))}}", lon=lon, lat=lat, **detail)
        for number, ((lon, lat), detail) in enumerate(zip(places, details, strict=True), 1)
    ]
    design = Design(
        version=1,
        seed=seed,
        crs=str(class_map.grid.crs),
        pixel_m=round(max(pixel_size(class_map.grid)), 3),
        mapped_ha=mapped.to_dict(),
        squares=squares,
        units=units,
    )
    marks = {flag: True for flag in WARNINGS if is_marked(path, flag)}
    return Plan(design, pd.DataFrame({"mapped_ha": mapped, **classes, **marks}).reset_index())


# x and y in the map's CRS, each unit's other fields, columns of `Plan.classes`, and `Design.squares`.
Drawn = tuple[np.ndarray, np.ndarray, list[dict], dict[str, np.ndarray], int | None]


def _draw_points(
    class_map: ClassMap, mapped: pd.Series, targets: np.ndarray, settings: PlanSettings, rng: np.random.Generator
) -> Drawn:
    codes = [class_map.legend.codes[name] for name in mapped.index]
    counts = count_pixels(class_map)
    available, shares = counts.sum(axis=0)[codes], (mapped / mapped.sum()).to_numpy()
    kappa, floor = settings.expected_accuracy, settings.min_per_class
    sizes = sizes_for_precision(shares, targets, settings.precision, kappa, floor)
    if settings.size:
        if settings.size < 2 * len(codes):
            raise InputError(f"plan.size is {settings.size}, and {len(codes)} classes need two points each. Raise it.")
        # A small budget lowers the floor, so that rare classes cannot take nearly all of it.
        floor = min(floor, max(settings.size // (2 * len(codes)), 2)) if floor * len(codes) > settings.size else floor
        sizes = sizes_for_total(sizes, available, settings.size, floor)
    sizes = np.minimum(sizes, available)
    refuse_past(MAX_POINTS, int(sizes.sum()), "points in this plan", "Raise plan.precision, or set plan.size.")
    pixels = rng.permutation(draw_pixels(class_map, counts, dict(zip(codes, sizes, strict=True)), rng))
    x, y = class_map.grid.transform @ (pixels[:, 2] + 0.5, pixels[:, 1] + 0.5)
    details = [{"stratum": class_map.legend.names[code - 1]} for code in pixels[:, 0]]
    return x, y, details, {"samples": sizes, "expected_precision": expected_margins(shares, sizes, kappa)}, None


def _draw_squares(
    class_map: ClassMap, mapped: pd.Series, targets: np.ndarray, settings: PlanSettings, rng: np.random.Generator
) -> Drawn:
    height, width = (round((settings.squares or 0) / metres) for metres in pixel_size(class_map.grid))
    if min(height, width) < 2 or max(height, width) > MAX_SQUARE_PIXELS:
        raise InputError(
            f"Squares of {settings.squares:g} m are {width} × {height} pixels of this map. "
            f"Set plan.squares so that a side is 2 to {MAX_SQUARE_PIXELS:,} pixels."
        )
    occupied = occupied_squares(class_map, height, width)
    frame = np.flatnonzero(occupied)
    if len(frame) < FEWEST_SQUARES:
        raise InputError(f"Only {len(frame)} squares of {settings.squares:g} m cover the map. Lower plan.squares.")
    grid, legend = class_map.grid, class_map.legend

    def draw(size: int) -> tuple[np.ndarray, np.ndarray, pd.DataFrame]:
        rows, cols = np.divmod(rng.choice(frame, min(size, len(frame)), replace=False), occupied.shape[1])
        rows, cols = rows * height, cols * width
        hectares = pixel_areas(grid, rows + (height - 1) / 2, cols + (width - 1) / 2)[:, None] / M2_PER_HA
        pixels = np.zeros((len(rows), CODES))
        for place, codes in read_squares(class_map, rows, cols, height, width):
            pixels[place] = np.bincount(codes.ravel(), minlength=CODES)
        return rows, cols, pd.DataFrame(pixels[:, legend.columns] * hectares, columns=legend.names)[mapped.index]

    # A pilot on the map alone shows how much each class varies between squares. The regression removes most of that.
    spread = draw(PILOT_SQUARES)[2].std() * np.sqrt(1 - settings.expected_accuracy**2)
    margin_of_one = (Z95 * spread / (mapped / len(frame))).to_numpy()
    needed = (margin_of_one[targets].max() / settings.precision) ** 2
    size = min(settings.size or max(int(np.ceil(needed / (1 + needed / len(frame)))), FEWEST_SQUARES), len(frame))
    refuse_past(MAX_SQUARES, size, "squares in this plan", "Raise plan.precision, or set a lower plan.size.")
    rows, cols, hectares = draw(size)
    outlines = np.empty(size, object)
    for place, codes in read_squares(class_map, rows, cols, height, width):
        outlines[place] = land_outline(codes, rows[place], cols[place], grid)
    x, y = shapely.get_coordinates(shapely.point_on_surface(outlines)).T
    details = [
        {"outline": outline, "mapped_ha": {name: ha for name, ha in row.items() if ha}}
        for outline, row in zip(
            shapely.to_wkt(outlines, rounding_precision=9), hectares.to_dict("records"), strict=True
        )
    ]
    margins = np.where(margin_of_one > 0, margin_of_one, np.nan) * np.sqrt(1 / size - 1 / len(frame))
    return x, y, details, {"samples": (hectares > 0).sum().to_numpy(), "expected_precision": margins}, len(frame)


def _targets(mapped: pd.Series, settings: PlanSettings, other: str) -> np.ndarray:
    """Which classes should reach the precision. By default other land is none of them, and crowds none out."""
    keys = mapped.index.map(label_key)
    if not settings.classes:
        named = mapped.mask(keys.isin([label_key(other), *OTHER_NAMES]), 0)
        return (named >= min(MAIN_CLASS_SHARE * named.sum(), named.max())).to_numpy()
    for name in settings.classes:
        if label_key(name) not in keys:
            raise InputError(
                f'plan.classes names "{name}", which is not on the map. Choose from: {listed(mapped.index)}.'
            )
    return keys.isin([label_key(name) for name in settings.classes])


def _field_layer(design: Design) -> gpd.GeoDataFrame:
    table = pd.DataFrame([{"id": unit.id, "lon": unit.lon, "lat": unit.lat} for unit in design.units])
    label = pd.Series(None, table.index, "string")
    if not design.squares:
        return gpd.GeoDataFrame(table.assign(label=label), geometry=shapely.points(table[["lon", "lat"]]), crs=LONLAT)
    survey = [round(sum((unit.mapped_ha or {}).values()), 3) for unit in design.units]
    outlines = reproject(shapely.from_wkt([unit.outline for unit in design.units]), design.crs, LONLAT)
    return gpd.GeoDataFrame(table.assign(square_ha=survey, label=label, area_ha=np.nan), geometry=outlines, crs=LONLAT)
