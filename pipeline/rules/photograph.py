"""A photograph as layers named red, green and blue, from 0 to 255 whatever its bit depth."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from rasterio.enums import ColorInterp
from rasterio.io import DatasetReader

from classify.rules.arrays import Patch
from classify.rules.compiler import compile_tree
from classify.rules.scratch import ScratchImage
from classify.rules.steps import PixelSize, Plan
from classify.rules.tree import RuleTree
from features.errors import InputError
from features.local.windows import LARGEST_BLOCK, Block, blocks_of
from features.notes import Note
from pipeline.config.rules import RuleSettings
from pipeline.config.schema import Config
from pipeline.engines.rule_blocks import RuleBlocks
from pipeline.maps.geodesy import pixel_size
from pipeline.maps.previews import preview_grid, preview_step, thin_into
from pipeline.rules.rasters import grid_of, open_raster, palette_of, read_pixels, strips

COLOURS = ("red", "green", "blue")
BIT_DEPTHS = (8, 10, 11, 12, 14, 16)
MOST_BANDS = 16
# Reflectance passes 1 a little on snow and glint.
LARGEST_FRACTION = 2


class Photograph:
    """An aerial photograph. Making one reads only the header. `load` decodes it, to a temporary file in `folder`."""

    def __init__(self, path: Path, settings: RuleSettings) -> None:
        self.path, self.white = path, settings.white
        with open_raster(path) as raster:
            if raster.count > MOST_BANDS:
                raise InputError(f"{path.name} has {raster.count} bands. Keep at most {MOST_BANDS}, or use --imagery.")
            self.grid = grid_of(raster, settings.crs)
            self.bands = _band_names(raster)
        self.pixel_size: PixelSize | None = None
        if self.grid.crs:
            if settings.pixel_size:
                raise InputError(
                    f"{path.name} has a coordinate system, which gives its scale. Remove rules.pixel_size."
                )
            self.pixel_size = pixel_size(self.grid)
            if not min(self.pixel_size) > 0:
                raise InputError(f"{path.name} is not on the Earth in its coordinate system. Set rules.crs.")
        elif settings.pixel_size:
            self.pixel_size = settings.pixel_size, settings.pixel_size

    def load(self, folder: Path | None = None) -> None:
        self._pixels, self._valid = ScratchImage(LARGEST_BLOCK, folder), ScratchImage(LARGEST_BLOCK, folder)
        highest, seen = 0.0, False
        with open_raster(self.path) as raster:
            palette = palette_of(raster)
            for strip in strips(self.grid):
                pixels, valid = read_pixels(raster, strip)
                if palette is not None:
                    pixels = np.moveaxis(palette[pixels[0]], -1, 0)
                    valid &= pixels[3] > 0
                if not valid.all():
                    pixels[:, ~valid] = 0
                seen = seen or bool(valid.any())
                highest = max(highest, *(float(pixels[self.bands[name]].max()) for name in COLOURS))
                self._pixels.write(strip.row, strip.column, np.stack(list(pixels), axis=-1))
                self._valid.write(strip.row, strip.column, valid)
            bits = int(raster.tags(1, "IMAGE_STRUCTURE").get("NBITS", 0)) if palette is None else 0
        if not seen:
            raise InputError(f"{self.path.name} is all transparent or no-data. Check its alpha band and no-data value.")
        self._are_fractions = pixels.dtype.kind == "f" and (self.white or highest) <= LARGEST_FRACTION
        self.white = self.white or (1.0 if self._are_fractions else self._white(highest, bits))

    def _white(self, highest: float, stated_bits: int) -> float:
        for bits in (stated_bits, *BIT_DEPTHS) if 0 < stated_bits < 16 else BIT_DEPTHS:
            if highest < 2**bits:
                return 2.0**bits - 1
        raise InputError(f"{self.path.name} has values up to {highest:g}. Say which is white, with rules.white.")

    def read(self, window: Block, names: Sequence[str]) -> Patch:
        pixels = self._pixels.read(window) if names else np.empty(0)
        return Patch({name: self._scaled(pixels[..., self.bands[name]]) for name in names}, self._valid.read(window))

    def _scaled(self, band: np.ndarray) -> np.ndarray:
        assert self.white is not None
        if band.dtype == np.uint8 and self.white == 255:
            return band.astype(np.float32)
        # Dropping the low bits undoes every usual way of widening 8 bits to more.
        levels = (
            np.rint(band * (255 / self.white)) if self._are_fractions else np.floor(band * (256 / (self.white + 1)))
        )
        return levels.clip(0, 255).astype(np.float32)


class PhotographLayers:
    """The layers of the config's photograph, and a tree's `plan` on them. Temporary files go in `scratch`."""

    def __init__(self, tree: RuleTree, path: Path, config: Config, scratch: Path | None) -> None:
        self.photograph, self._compute, self._scratch = Photograph(path, config.rules), config.compute, scratch
        self.grid = self.photograph.grid
        self.plan = compile_tree(tree, list(self.photograph.bands), self.photograph.pixel_size)
        self.photograph.load(scratch)
        white = self.photograph.white
        guess = Note(
            f"The image's value {white:g} was taken for white. rules.white can say otherwise.",
            f"影像中的 {white:g} 被视为白色，可用 rules.white 更改。",
        )
        self.notes = [] if config.rules.white or white == 255 else [guess]

    def read(self, window: Block, names: Sequence[str]) -> Patch:
        return self.photograph.read(window, names)

    def classifier(self, plan: Plan) -> RuleBlocks:
        return RuleBlocks(plan, self.photograph, self._compute, self._scratch)

    def true_colour(self, window: Block | None) -> np.ndarray:
        """uint8 (rows, columns, 3) of a window, or of everything on the preview grid."""
        if window is None:
            preview = np.zeros((*preview_grid(self.grid).shape.yx, 3), np.uint8)
            for block in blocks_of(self.grid, LARGEST_BLOCK):
                thin_into(preview, self.true_colour(block), block, preview_step(self.grid))
            return preview
        patch = self.read(window, COLOURS)
        rgb = np.stack([patch.layers[name].astype(np.uint8) for name in COLOURS], axis=-1)
        rgb[~patch.valid] = 255
        return rgb


def _band_names(raster: DatasetReader) -> dict[str, int]:
    """Each name's band, from 0. A grey photograph has the same band for every colour."""
    if raster.colorinterp[0] == ColorInterp.palette:
        return {name: band for band, name in enumerate(COLOURS)}
    bands = [band for band, kind in enumerate(raster.colorinterp) if kind != ColorInterp.alpha] or [0]
    described = {(raster.descriptions[band] or "").strip().lower(): band for band in bands}
    interpreted = {raster.colorinterp[band].name: band for band in bands}
    in_order = dict(zip(COLOURS, bands if len(bands) >= 3 else bands[:1] * 3, strict=False))
    colours = next(found for found in (described, interpreted, in_order) if set(COLOURS) <= set(found))
    names = {name: colours[name] for name in COLOURS}
    names |= {name: band for name, band in described.items() if name.isidentifier() and name not in names}
    return names | {f"band{band + 1}": band for band in bands}
