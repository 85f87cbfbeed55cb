"""What rules run on: a photograph, or scenes on either engine."""

import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from odc.geo.geobox import GeoBox
from rasterio.errors import NotGeoreferencedWarning

from classify.rules.arrays import Patch
from classify.rules.blocks import BlockEvaluator
from classify.rules.steps import PixelSize, Plan
from features.local.windows import LARGEST_BLOCK, Block, blocks_of
from features.notes import Note
from pipeline.areas.notes import WARNINGS
from pipeline.config.schema import Config
from pipeline.engines.local_map import thin_into
from pipeline.maps.legend import Legend
from pipeline.maps.mapfile import write_map
from pipeline.maps.tally import CODES, tally_block
from pipeline.rules.photograph import COLOURS, Photograph
from pipeline.stages.pictures import preview_grid


class Classifier(Protocol):
    """A plan at work on some ground."""

    plan: Plan
    threads: int

    def prepare(self) -> None:
        """Do whatever needs the whole image. `classify` may then be called from many threads."""

    def classify(self, window: Block) -> np.ndarray:
        """uint8 class codes, with 0 where there is no data."""

    def layers(self, window: Block) -> dict[str, np.ndarray]:
        """Every named layer as float32, with NaN where there is no data."""


@dataclass(frozen=True, eq=False)
class RuleMap:
    """A map that was made. `tally` is m² as in `pipeline.maps.tally`, and `pixels` counts by code, where known."""

    tally: np.ndarray | None
    pixels: np.ndarray | None
    preview: np.ndarray
    location: dict[str, Any] = field(default_factory=lambda: {"destination": "local", "file": "map.tif"})


class Ground(Protocol):
    grid: GeoBox
    names: list[str]
    pixel_size: PixelSize | None
    notes: list[Note]

    def load(self, plan: Plan) -> None:
        """Get ready to read the plan's inputs."""

    def read(self, window: Block, names: Sequence[str]) -> Patch: ...

    def classifier(self, plan: Plan) -> Classifier: ...

    def map(self, classifier: Classifier, legend: Legend, folder: Path) -> RuleMap:
        """Classify everything and deliver it. The preview is on `preview_grid`."""

    def true_colour(self, window: Block | None) -> np.ndarray:
        """uint8 (rows, columns, 3) of a window, or of everything on `preview_grid`."""

    def describe(self) -> dict[str, Any]:
        """What summary.json says about the imagery."""


def preview_of(grid: GeoBox, *more_axes: int) -> tuple[np.ndarray, int]:
    """An empty uint8 image on `preview_grid`, and how many of the grid's pixels one of its own spans."""
    coarse = preview_grid(grid)
    step = round(abs(coarse.transform.determinant / grid.transform.determinant) ** 0.5)
    return np.zeros((*coarse.shape.yx, *more_axes), np.uint8), step


def map_here(
    grid: GeoBox, blocks: Iterable[tuple[Block, np.ndarray]], legend: Legend, folder: Path, tags: Mapping[str, str]
) -> RuleMap:
    """Write map.tif. There is a tally only if the grid has a CRS."""
    (preview, step), pixels, tally = preview_of(grid), np.zeros(CODES, np.int64), np.zeros((1, CODES))

    def counted() -> Iterator[tuple[int, int, np.ndarray]]:
        for block, codes in blocks:
            thin_into(preview, codes, block, step)
            pixels[:] += np.bincount(codes.ravel(), minlength=CODES)
            tally[:] += tally_block(codes, grid[block.slices]) if grid.crs else 0
            yield block.row, block.column, codes

    with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        write_map(folder / "map.tif", grid, counted(), legend, tags)
    return RuleMap(tally if grid.crs else None, pixels, preview)


class PhotographGround:
    """Temporary files go in `folder`."""

    def __init__(self, photograph: Photograph, config: Config, folder: Path | None) -> None:
        self.photograph, self.config, self.folder = photograph, config, folder
        self.grid, self.names, self.pixel_size = photograph.grid, list(photograph.bands), photograph.pixel_size
        self.notes: list[Note] = []

    def load(self, plan: Plan) -> None:
        self.photograph.load(self.folder)
        if (white := self.photograph.white) != 255 and not self.config.rules.white:
            self.notes.append(
                Note(
                    f"The image's value {white:g} was taken for white. rules.white can say otherwise.",
                    f"影像中的 {white:g} 被视为白色，可用 rules.white 更改。",
                )
            )

    def read(self, window: Block, names: Sequence[str]) -> Patch:
        return self.photograph.read(window, names)

    def classifier(self, plan: Plan) -> BlockEvaluator:
        return BlockEvaluator(plan, self, self.config.compute.block_size, self.config.compute.threads, self.folder)

    def map(self, classifier: Classifier, legend: Legend, folder: Path) -> RuleMap:
        assert isinstance(classifier, BlockEvaluator)
        mapped = map_here(
            self.grid, classifier.codes(), legend, folder, flag_tags({"simulated": self.config.simulated})
        )
        if mapped.tally is None and mapped.pixels is not None and self.pixel_size:
            return replace(mapped, tally=mapped.pixels[None] * self.pixel_size[0] * self.pixel_size[1])
        return mapped

    def true_colour(self, window: Block | None) -> np.ndarray:
        if window is None:
            preview, step = preview_of(self.grid, 3)
            for block in blocks_of(self.grid, LARGEST_BLOCK):
                thin_into(preview, self.true_colour(block), block, step)
            return preview
        patch = self.read(window, COLOURS)
        rgb = np.stack([patch.layers[name].astype(np.uint8) for name in COLOURS], axis=-1)
        rgb[~patch.valid] = 255
        return rgb

    def describe(self) -> dict[str, Any]:
        grid, white = self.grid, self.photograph.white
        place = {"crs": grid.crs and str(grid.crs), "transform": grid.transform[:6]}
        return {
            "engine": "local",
            "image": {"file": self.photograph.path.name, "white": white},
            "grid": place | {"width": grid.width, "height": grid.height},
        }


def flag_tags(flags: Mapping[str, bool]) -> dict[str, str]:
    """What a simulated or provisional map says of itself."""
    return {flag.upper(): WARNINGS[flag].en for flag, is_set in flags.items() if is_set}
