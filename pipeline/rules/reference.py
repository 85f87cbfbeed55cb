"""A reference, of polygons, points or a class raster, as class codes on the image's grid."""

import json
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from odc.geo.geobox import GeoBox
from rasterio.enums import ColorInterp
from rasterio.features import rasterize
from rasterio.io import DatasetReader
from rasterio.transform import Affine
from rasterio.vrt import WarpedVRT

from classify.rules.scratch import ScratchImage
from classify.rules.tree import RuleTree
from features.errors import InputError
from features.limits import MAX_CLASSES
from features.local.windows import LARGEST_BLOCK, Block, blocks_of
from features.notes import Note
from pipeline.config.schema import Config
from pipeline.inputs.columns import label_column
from pipeline.inputs.geometry import reproject
from pipeline.inputs.labels import NUMBER, class_names
from pipeline.inputs.layers import read_layer
from pipeline.maps.opening import CLASSES_TAG
from pipeline.rules.legend import Entry, Matcher
from pipeline.rules.rasters import driver_of, grid_of, open_raster, palette_of, read_pixels, strips

# Stands in where coordinates are plain numbers, since the readers insist on a system.
PLAIN_CRS = "EPSG:3857"
RASTER_SUFFIXES = (".tif", ".tiff", ".png", ".jpg", ".jpeg", ".jp2", ".img")


@dataclass(frozen=True, eq=False)
class Reference:
    """`entries` holds positions in `codes`, where 0 is unlabelled. `box` bounds what is labelled.

    `shapes` are its polygons and points, if it had any, in pixel coordinates.
    """

    entries: ScratchImage
    codes: np.ndarray
    box: Block
    blocks: list[Block]
    covered: list[str]
    notes: list[Note]
    shapes: np.ndarray = field(default_factory=lambda: np.empty(0, object))

    def read(self, window: Block) -> np.ndarray:
        """uint8 class codes, with 0 for unlabelled."""
        codes, box = np.zeros((window.height, window.width), np.uint8), self.box
        top, left = box.row - window.row, box.column - window.column
        inside = np.s_[max(top, 0) : max(top + box.height, 0), max(left, 0) : max(left + box.width, 0)]
        codes[inside] = self.codes.take(self.entries.read(window)[inside])
        return codes


def read_reference(path: Path, grid: GeoBox, tree: RuleTree, config: Config, folder: Path | None = None) -> Reference:
    matcher, image = Matcher(tree, config.rules.legend, path), ScratchImage(LARGEST_BLOCK, folder)
    shapes = np.empty(0, object)
    if driver_of(path) or path.suffix.lower() in RASTER_SUFFIXES:
        entries = _store_raster(path, grid, image)
    else:
        entries, shapes = _store_shapes(path, grid, config, image)
    if not entries:
        raise _misses(path, grid)
    codes = np.array([0, *matcher.codes(entries)], np.uint8)
    blocks, corners, present = [], [], np.zeros(len(tree.classes) + 1, bool)
    for block in image.blocks():
        found = codes.take(image.read(block))
        if found.any():
            rows, columns = np.flatnonzero(found.any(axis=1)), np.flatnonzero(found.any(axis=0))
            corners += [(block.row + rows[end], block.column + columns[end]) for end in (0, -1)]
            present[pd.unique(found.ravel())] = True
            blocks.append(block)
    if not blocks:
        raise _misses(path, grid)
    (top, left), (bottom, right) = np.min(corners, axis=0).tolist(), (np.max(corners, axis=0) + 1).tolist()
    covered = [name for name in tree.classes if present[tree.code(name)]]
    box = Block(top, left, bottom - top, right - left)
    reference = Reference(image, codes, box, blocks, covered, matcher.notes, shapes)
    complete = config.rules.complete
    if complete or (complete is None and len(covered) == 1 and (shapely.get_dimensions(shapes) == 2).all()):
        reference = _completed(reference, grid, tree)
    if len(reference.covered) < 2:
        raise InputError(f"{path.name} labels only {covered[0]} on this image. Kappa needs a second class.")
    return reference


def _completed(reference: Reference, grid: GeoBox, tree: RuleTree) -> Reference:
    rest, (top, left, height, width) = tree.file.otherwise, reference.box
    blocks = [
        block
        for block in blocks_of(grid, LARGEST_BLOCK)
        if top - block.height < block.row < top + height and left - block.width < block.column < left + width
    ]
    note = Note(
        f"Unlabelled land within the reference's bounds counted as {rest}.",
        f"参考数据外接范围内未标注的区域计为 {rest}。",
    )
    return replace(
        reference,
        codes=np.array([tree.code(rest), *reference.codes[1:]], np.uint8),
        blocks=blocks,
        covered=[name for name in tree.classes if name in (*reference.covered, rest)],
        notes=[*reference.notes, note],
    )


def _misses(path: Path, grid: GeoBox) -> InputError:
    remedy = (
        "Check that it is of this place, and its CRS."
        if grid.crs
        else "The image has no coordinate system, so draw it in the image's own coordinates, or set rules.crs."
    )
    return InputError(f"{path.name} labels no pixel of the image. {remedy}")


def _store_raster(path: Path, grid: GeoBox, image: ScratchImage) -> list[Entry]:
    positions: dict[float, int] = {}
    with open_raster(path) as raster:
        bands = [band for band, kind in enumerate(raster.colorinterp) if kind != ColorInterp.alpha]
        if len(bands) != 1 and (len(bands), raster.dtypes[0]) != (3, "uint8"):
            raise InputError(f"{path.name} has {len(bands)} bands. Give one band of classes, or an image of colours.")
        for strip, pixels, valid in _on_grid(raster, grid):
            values = pixels[bands[0]]
            if len(bands) == 3:
                values = values.astype(np.int32) << 16 | pixels[bands[1]].astype(np.int32) << 8 | pixels[bands[2]]
            numbers, distinct = pd.factorize(values[valid])
            if len(positions.keys() | set(distinct[: MAX_CLASSES + 1].tolist())) > MAX_CLASSES:
                raise InputError(
                    f"{path.name} has over {MAX_CLASSES} values or colours, so it is not a map of classes. "
                    "JPEG and smoothing blur colours: save it as PNG or GeoTIFF, with neither."
                )
            known = [positions.setdefault(value, len(positions) + 1) for value in distinct.tolist()]
            if known:
                stored = np.zeros(valid.shape, np.uint8)
                stored[valid] = np.array(known, np.uint8).take(numbers)
                image.write(strip.row, strip.column, stored)
        return [_colour(int(value)) if len(bands) == 3 else _value(value, raster) for value in positions]


def _colour(packed: int) -> Entry:
    level = packed & 0xFF
    return (
        Entry((f"{packed:06X}", str(level)), number=level) if packed == level * 0x010101 else Entry((f"{packed:06X}",))
    )


def _value(value: float, raster: DatasetReader) -> Entry:
    try:
        names = {code: name for name, code in json.loads(raster.tags().get(CLASSES_TAG, "{}")).items()}
    except (ValueError, AttributeError, TypeError):
        names = {}
    if (palette := palette_of(raster)) is None:
        return Entry((f"{value:.10g}",), names.get(value), value)
    # A PNG's palette is in whatever order its editor chose, so its positions are not codes.
    colour = _colour(int.from_bytes(palette[int(value), :3].tobytes()))
    number = colour.number if raster.driver == "PNG" else value
    return Entry((colour.spellings[0], str(value)), names.get(value), number)


def _on_grid(raster: DatasetReader, grid: GeoBox) -> Iterator[tuple[Block, np.ndarray, np.ndarray]]:
    """The raster's pixel under the centre of each of the grid's."""
    own, name = grid_of(raster), Path(raster.name).name
    is_unplaced = own.transform.is_identity or grid.transform.is_identity
    if is_unplaced and own.shape != grid.shape:
        raise InputError(
            f"{name} is {own.width} × {own.height} pixels and the image is {grid.width} × {grid.height}, and they are "
            "not both georeferenced. Make them the same size, or give each a world file."
        )
    if is_unplaced or (own.shape, own.transform, own.crs or grid.crs) == (grid.shape, grid.transform, grid.crs):
        aligned = nullcontext(raster)
    else:
        source, target = (own.crs or grid.crs, grid.crs) if grid.crs else (PLAIN_CRS, PLAIN_CRS)
        place = {"transform": grid.transform, "width": grid.width, "height": grid.height, "tolerance": 0.001}
        # Without an alpha band, what lies beyond the raster would read as its value 0.
        needs_alpha = ColorInterp.alpha not in raster.colorinterp and raster.nodata is None
        aligned = WarpedVRT(raster, src_crs=str(source), crs=str(target), add_alpha=needs_alpha, **place)
    with aligned as view:
        for strip in strips(grid):
            yield strip, *read_pixels(view, strip)


def _store_shapes(path: Path, grid: GeoBox, config: Config, image: ScratchImage) -> tuple[list[Entry], np.ndarray]:
    settings = config.sample_file if grid.crs else config.sample_file.model_copy(update={"crs": PLAIN_CRS})
    layer = read_layer(path, settings)
    names = class_names(layer[label_column(layer.drop(columns="geometry"), config.label, path.name)], path.name)
    shapes = layer.geometry.to_numpy()
    if (lines := shapely.get_dimensions(shapes) == 1).any():
        raise InputError(f"Row {layer.index[lines][0]} of {path.name} is a line. Buffer it to a polygon, or remove it.")
    shapes = reproject(shapes, layer.crs, grid.crs) if grid.crs else shapes
    # A GIS draws an image that is not georeferenced below the x axis.
    is_below = grid.transform.is_identity and np.nanmedian(shapely.bounds(shapes)[:, 1]) < 0
    to_pixels = Affine.scale(1, -1) if is_below else ~grid.transform
    shapes = shapely.transform(shapes, lambda xy: np.column_stack(to_pixels @ tuple(xy.T)))
    usable = (names != "").to_numpy() & np.isfinite(shapely.bounds(shapes)).all(axis=1)
    # The smaller of two shapes lies on top, as a building does on the land around it.
    order = np.flatnonzero(usable)[np.lexsort((names[usable].to_numpy(str), -shapely.area(shapes[usable])))]
    shapes, (numbers, distinct) = shapes[order], pd.factorize(names.iloc[order], sort=True)
    if len(distinct) > MAX_CLASSES:
        raise InputError(f"{path.name} has over {MAX_CLASSES} classes. Name its column of classes with --label.")
    index = shapely.STRtree(shapes)
    for block in blocks_of(grid, LARGEST_BLOCK):
        if (burnt := burn(index, numbers + 1, block)).any():
            image.write(block.row, block.column, burnt)
    return [Entry((n,), number=float(n)) if NUMBER.fullmatch(n) else Entry((n,), n) for n in distinct], shapes


def burn(shapes: shapely.STRtree, values: np.ndarray, window: Block) -> np.ndarray:
    """Each pixel of the window takes the uint8 value of the last shape that holds its centre, or 0."""
    row, column, height, width = window
    near = np.sort(shapes.query(shapely.box(column, row, column + width, row + height)))
    if len(near) == 0:
        return np.zeros((height, width), np.uint8)
    pairs = zip(shapes.geometries[near], values[near].tolist(), strict=True)
    # The y axis is turned over, as rasterio takes an identity transform for a mistake.
    flipped = ((shapely.transform(shape, lambda xy: xy * (1, -1)), value) for shape, value in pairs)
    return rasterize(flipped, (height, width), transform=Affine(1, 0, column, 0, -1, -row), dtype="uint8")
