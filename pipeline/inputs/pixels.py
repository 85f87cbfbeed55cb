"""Decide which pixels of the grid each sample stands for. Both engines sample exactly these."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyproj
import shapely
from affine import Affine
from odc.geo.geobox import GeoBox

from features.errors import InputError
from features.limits import MAX_SAMPLES, refuse_past
from features.notes import Note
from pipeline.inputs.columns import listed
from pipeline.inputs.crs import positions
from pipeline.inputs.geometry import repaired, reproject
from pipeline.inputs.groups import join_rows, named_links
from pipeline.inputs.misplaced import fall_inside, likely_cause
from pipeline.inputs.rejections import Clash, refuse_if_all_rejected, rejections
from pipeline.inputs.samples import Samples
from pipeline.inputs.scanlines import spread_pixels
from pipeline.inputs.settings import SampleFileSettings

USUAL_CAP = 50
USUAL_ROWS = 20_000
# Round coordinates fall exactly on pixel edges and centres, where float noise would pick the side. Everything is
# moved by this fraction of a pixel (2 and 3 mm at 10 m), so that it always falls on the same side.
NUDGE = np.array([2.0e-4, 3.1e-4])


@dataclass(frozen=True)
class Located:
    """The samples' pixels. Every row that was read is in `pixels` or in `rejected`, never both."""

    pixels: pd.DataFrame
    """`row`, `sample_id`, `label`, `group`, `pixel_row`, `pixel_col`, and the centre `x`, `y` in the grid's CRS.
    `loose` marks points that name no field. Each pixel appears once, in the grid's reading order."""
    rejected: pd.DataFrame
    """`row`, `sample_id`, `class` and `reason`, including the rows that were rejected on reading."""
    notes: list[Note]
    """Including the notes from reading."""
    datum: str | None = None
    """Which of WGS 84, GCJ-02 and BD-09 the samples were read in. None if that differs from row to row."""


def locate(
    samples: Samples,
    grid: GeoBox,
    region: shapely.Geometry | None = None,
    settings: SampleFileSettings | None = None,
    seed: int = 0,
) -> Located:
    """Find the samples' pixels on `grid`. `region` is in the grid's CRS, and a pixel is in it if its centre is."""
    samples = _undissolved(samples)
    settings, table = settings or SampleFileSettings(), samples.table
    grid_crs = pyproj.CRS.from_user_input(str(grid.crs))
    area = grid.extent.geom if region is None else shapely.intersection(shapely.make_valid(region), grid.extent.geom)
    if area.area == 0:
        raise InputError("The boundary and the imagery do not overlap. Check that they are of one place.")
    shapes = _in_pixels(reproject(table.geometry.to_numpy(), table.crs, grid_crs), grid)
    window = repaired(_in_pixels(np.array([area]), grid))[0]
    shapely.prepare([area, window])

    polygons, outlines = _polygons_inside(shapes, window)
    sizes = np.maximum(np.round(shapely.area(outlines)), 1)
    cap = min(settings.pixels_per_field or _default_cap(sizes), grid.width * grid.height)
    remedy = "Lower sample_file.pixels_per_field."
    refuse_past(MAX_SAMPLES, int(np.minimum(sizes, cap).sum()), f"pixels to sample for {samples.source}", remedy)
    owner, row, col = spread_pixels(outlines, cap, seed).T
    claims = pd.DataFrame({"sample": polygons[owner], "pixel": row * grid.width + col})
    claims = pd.concat([claims, _point_claims(shapes, polygons[owner], window, grid)]).drop_duplicates()

    reasons = np.full(len(table), "", dtype=object)
    outside = np.setdiff1d(np.arange(len(table)), claims["sample"])
    if len(outside):
        reasons[outside] = _outside_reasons(samples, outside, area, grid_crs, settings, region is not None)
    covers = _covers(claims, polygons, outlines, grid)
    kept, shared, disputed = _settle(claims, covers, table, reasons)

    groups = join_rows(len(table), [(shared["sample"].to_numpy(), shared["pixel"]), named_links(table["field"])])
    pixels = _pixel_table(kept, table, groups, grid)
    unused = rejections(table, reasons).drop_duplicates("row")
    unused = unused[~unused["row"].isin(pixels["row"])]
    rejected = pd.concat([samples.rejected, unused]).sort_values("row", ignore_index=True)
    refuse_if_all_rejected(rejected, samples.read, samples.source)
    notes = list(samples.notes)
    if lost := sorted(set(table["label"]) - set(pixels["label"])):
        en = f"No sample of {listed(lost)} can be used, so that land is mapped as the other classes."
        notes.append(Note(en, f"{listed(lost)} 没有可用的样本，这些土地被分入了其他类别。"))
    if (sizes > cap).any():
        en = f"At most {cap} pixels were taken from a polygon, so that large fields do not outweigh small."
        notes.append(Note(en, f"每个多边形最多取 {cap} 个像元，以免大地块的权重过高。"))
    if disputed:
        en = f"Pixels left out because samples give them different classes: {disputed:,}."
        notes.append(Note(en, f"因样本类别冲突而舍弃的像元：{disputed:,} 个。"))
    return Located(pixels, rejected, notes, samples.datum)


def _undissolved(samples: Samples) -> Samples:
    """The samples with a row for each part, where drawing tools or a dissolve put a class's fields in one row."""
    table = samples.table
    if (
        len(table) < 2
        or not table["label"].is_unique
        or np.median(shapely.get_num_geometries(table.geometry.to_numpy())) < 3
    ):
        return samples
    en = "Each class is one row of many parts, so each part is treated as a field."
    note = Note(en, "每个类别是一行多部件要素，因此每个部件视为一个地块。")
    return replace(samples, table=table.explode(ignore_index=True).assign(field=""), notes=[*samples.notes, note])


def _in_pixels(geometries: np.ndarray, grid: GeoBox) -> np.ndarray:
    return shapely.transform(geometries, lambda points: _apply(~grid.transform, points) + NUDGE)


def _apply(transform: Affine, points: np.ndarray) -> np.ndarray:
    a, b, c, d, e, f = transform[:6]
    return points[:, :1] * (a, d) + points[:, 1:] * (b, e) + (c, f)


def _polygons_inside(shapes: np.ndarray, window: shapely.Geometry) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the polygons that reach into the window, and the part of each that does."""
    polygons = np.flatnonzero(shapely.get_dimensions(shapes) == 2)
    polygons = polygons[shapely.intersects(window, shapes[polygons])]
    outlines = shapes[polygons]
    crossing = ~shapely.contains_properly(window, outlines)
    outlines[crossing] = repaired(shapely.intersection(repaired(outlines[crossing]), window))
    remain = shapely.get_dimensions(outlines) == 2
    return polygons[remain], outlines[remain]


def _default_cap(sizes: np.ndarray) -> int:
    return next((cap for cap in range(USUAL_CAP, 1, -1) if np.minimum(sizes, cap).sum() <= USUAL_ROWS), 1)


def _point_claims(shapes: np.ndarray, served: np.ndarray, window: shapely.Geometry, grid: GeoBox) -> pd.DataFrame:
    """The pixel under each point, and under each polygon that holds no pixel centre."""
    waiting = np.setdiff1d(np.arange(len(shapes)), served)
    marks = shapes[waiting]
    tiny = shapely.get_dimensions(marks) == 2
    marks[tiny] = shapely.point_on_surface(marks[tiny])
    points, owner = shapely.get_coordinates(marks, return_index=True)
    cells = np.floor(points)
    inside = shapely.contains_xy(window, cells + 0.5)
    col, row = cells[inside].astype(np.int64).T
    return pd.DataFrame({"sample": waiting[owner[inside]], "pixel": row * grid.width + col})


def _outside_reasons(
    samples: Samples,
    outside: np.ndarray,
    area: shapely.Geometry,
    grid_crs: pyproj.CRS,
    settings: SampleFileSettings,
    has_region: bool,
) -> np.ndarray:
    table = samples.table
    place = Note("the region", "区域") if has_region else Note("the imagery", "影像范围")
    points = positions(table.geometry.to_numpy()[outside])
    if len(outside) == len(table) or (2 * len(outside) > len(table) and not settings.allow_outside):
        cause = likely_cause(points, table.crs, samples.datum, area, grid_crs)
        if len(outside) < len(table):
            cause += " If the file is meant to cover more than the region, set sample_file.allow_outside = true."
        raise InputError(f"{len(outside):,} of {len(table):,} samples in {samples.source} lie outside {place}. {cause}")
    swapped = fall_inside(points[:, ::-1], table.crs, area, grid_crs)
    plain = Note(f"it lies outside {place}", f"位于{place.zh}之外")
    mirrored = Note(f"{plain}, and its coordinates look swapped", "位于范围之外，经纬度可能写反")
    return np.where(swapped, np.array(mirrored), np.array(plain))


def _covers(claims: pd.DataFrame, polygons: np.ndarray, outlines: np.ndarray, grid: GeoBox) -> pd.DataFrame:
    """The claims, and each polygon that holds a claimed pixel without having chosen it."""
    if len(polygons) == 0:
        return claims
    pixels = claims["pixel"].unique()
    centres = shapely.points(pixels % grid.width + 0.5, pixels // grid.width + 0.5)
    polygon, centre = shapely.STRtree(centres).query(outlines, predicate="contains")
    return pd.concat([claims, pd.DataFrame({"sample": polygons[polygon], "pixel": pixels[centre]})]).drop_duplicates()


def _settle(
    claims: pd.DataFrame, covers: pd.DataFrame, table: pd.DataFrame, reasons: np.ndarray
) -> tuple[pd.DataFrame, pd.DataFrame, int]:
    """Give each pixel to one sample, or to none if classes differ, and fill in `reasons` for samples left bare.

    Returns the kept claims, the covers of undisputed pixels, and the count of disputed pixels.
    """
    rows, labels = table["row"].to_numpy(), table["label"].to_numpy(dtype=object)
    codes = pd.factorize(labels)[0]
    classes = covers.assign(code=codes[covers["sample"]]).sort_values("sample").drop_duplicates(["pixel", "code"])
    rivals = classes[classes["pixel"].duplicated(keep=False)]
    disputed = rivals["pixel"].unique()

    # The sample with the fewest pixels has most need of a shared one. Ids settle ties, since rows may be reordered.
    ids = table["sample_id"].astype("string")
    seniority = np.lexsort(
        (pd.factorize(ids, sort=True)[0], ids.str.len(), np.bincount(claims["sample"], None, len(ids)))
    )
    claims = claims.assign(rank=np.argsort(seniority)[claims["sample"]]).sort_values(["pixel", "rank"])
    kept = claims[~claims["pixel"].isin(disputed)].drop_duplicates("pixel")

    bare = claims[~claims["sample"].isin(kept["sample"])].drop_duplicates("sample")
    for sample, other in bare.merge(kept, on="pixel")[["sample_x", "sample_y"]].to_numpy():
        en = "it duplicates row …, which has the same class on the same pixel"
        reasons[sample] = Clash(en, "与同一像元上的同类样本重复", rows[other])
    for sample, other in bare.merge(rivals.groupby("pixel").head(2), on="pixel")[["sample_x", "sample_y"]].to_numpy():
        if codes[sample] != codes[other]:
            en = f'its class conflicts with row …, which has "{labels[other]}" on the same pixel'
            reasons[sample] = Clash(en, f"与同一像元上的“{labels[other]}”样本类别冲突", rows[other])
    return kept, covers[~covers["pixel"].isin(disputed)], len(disputed)


def _pixel_table(kept: pd.DataFrame, table: pd.DataFrame, groups: np.ndarray, grid: GeoBox) -> pd.DataFrame:
    sample = kept["sample"].to_numpy()
    row, col = np.divmod(kept["pixel"].to_numpy(), grid.width)
    x, y = _apply(grid.transform, np.column_stack([col, row]) + 0.5).T
    pixels = pd.DataFrame(table[["row", "sample_id", "label"]]).iloc[sample].reset_index(drop=True)
    loose = (table["field"] == "").to_numpy() & (shapely.get_dimensions(table.geometry.to_numpy()) == 0)
    return pixels.assign(
        loose=loose[sample], group=pd.factorize(groups[sample])[0], pixel_row=row, pixel_col=col, x=x, y=y
    )
