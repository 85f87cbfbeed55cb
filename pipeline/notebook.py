"""The Earth Engine side of a run: its features and classes as `ee.Image`, and an interactive map.

Settings are the config's keys, with a table as a dict: `feature_stack("job.toml", features={"textures": []})`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import ee
import pandas as pd

from features.builder import build_recipe
from features.earthengine import literals
from features.errors import InputError
from features.projection import transformer
from features.recipe import Recipe
from pipeline.commands.run import run
from pipeline.config.loading import config_from
from pipeline.config.places import is_asset_id
from pipeline.config.schema import Config
from pipeline.engines.base import Imagery
from pipeline.engines.constants import fit_constants
from pipeline.engines.earthengine.engine import EarthEngineImagery
from pipeline.engines.earthengine.images import published
from pipeline.engines.pictures import clearest_period, colour_bands, colour_range
from pipeline.maps.geodesy import LONLAT
from pipeline.maps.rasters import CLASS_MAP
from pipeline.model import Model
from pipeline.results import PredictSummary, RunSummary
from pipeline.runfolder import SAMPLES_FILE, read_summary
from pipeline.stages.preparation import prepare
from pipeline.stages.reopening import model_of, recorded_config, reopen

MOST_SAMPLES_DRAWN = 20_000
CLIENT_RETRIES = 5


@dataclass(frozen=True, eq=False)
class EarthEngineRun:
    """A finished run's images. They are exact on `projection`, and are computed only when something asks for pixels."""

    folder: Path
    summary: dict[str, Any]
    model: Model
    imagery: EarthEngineImagery

    @property
    def projection(self) -> ee.Projection:
        """The map's grid. Give it to any reduction or export of these images."""
        return literals.projection_of(self.imagery.grid)

    def features(self, names: Sequence[str] | None = None) -> ee.Image:
        """A float32 band for each name, by default for every feature. `model.features` are the chosen ones."""
        return _features(self.imagery, self.model.recipe, names)

    def classified(self, exact: bool = True) -> ee.Image:
        """The codes of `summary["classes"]`, masked where there is no class.

        An exact image with textures or smoothing cannot be drawn zoomed far out. Otherwise they use the view's pixels.
        """
        return _in_region(self.imagery, published(self.imagery.images(self.model, exact).rasters()[CLASS_MAP.name]))

    def probabilities(self) -> ee.Image:
        """A band named for each class that the model knows, smoothed as it was for the map."""
        chances = self.imagery.images(self.model).on_grid()[1]
        named = chances.rename(list(self.model.trained.table.classes))
        return _in_region(self.imagery, named.updateMask(self.classified().mask()))

    def samples(self) -> ee.FeatureCollection:
        """The training pixels, evenly thinned if they are very many, with the map's `code` for each."""
        if not (self.folder / SAMPLES_FILE).exists():
            raise InputError(f"{self.folder} has no {SAMPLES_FILE}. Open the run that its model comes from.")
        table = pd.read_csv(self.folder / SAMPLES_FILE, usecols=["x", "y"])
        table["code"] = [self.model.merge.codes[label] for label in self.model.trained.table.labels[: len(table)]]
        drawn = table[:: -(-len(table) // MOST_SAMPLES_DRAWN)]
        return literals.points(drawn.to_numpy().tolist(), ["code"], self.imagery.grid)

    def show(self) -> Any:
        """A geemap map of the clearest imagery, the classes, the samples and a legend."""
        try:
            import geemap
        except ImportError:
            raise InputError("The interactive map needs geemap. Install cropmap[notebook].") from None
        recipe, legend, grid = self.model.recipe, self.model.merge.legend, self.imagery.grid
        view, bands = geemap.Map(ee_initialize=False), list(dict.fromkeys(colour_bands(self.imagery)))
        stretch = dict(zip(("min", "max"), colour_range(recipe.sensor), strict=True), gamma=1.3)
        view.add_layer(self.features(bands), stretch, f"Imagery {clearest_period(self.imagery.schedule)}")
        colours = {"min": 1, "max": max(len(legend.names), 2), "palette": list(legend.colours)}
        if recipe.halo(self.model.features) or self.model.postprocessing.halo:
            view.add_layer(self.classified(exact=False), colours, "Classes (quick look)")
            view.add_layer(self.classified(), colours, "Classes (exact, when zoomed in)", shown=False)
        else:
            view.add_layer(self.classified(), colours, "Classes")
        if (self.folder / SAMPLES_FILE).exists():
            points = self.samples()
            dots = [
                points.filter(ee.Filter.eq("code", code)).style(color="black", fillColor=colour, width=1, pointSize=4)
                for code, colour in enumerate(legend.colours, 1)
            ]
            view.add_layer(ee.ImageCollection(dots).mosaic(), {}, "Samples")
        view.add_legend(keys=list(legend.names), colors=list(legend.colours))
        west, south, east, north = transformer(grid.crs, LONLAT).transform_bounds(*grid.boundingbox)
        view.center = (south + north) / 2, (west + east) / 2
        view.zoom = max(1, 18 - int(max(grid.shape) * grid.transform.a / 300).bit_length())
        return view


def _features(imagery: Imagery, recipe: Recipe, names: Sequence[str] | None = None) -> ee.Image:
    assert isinstance(imagery, EarthEngineImagery)
    return _in_region(imagery, imagery.evaluator(recipe).image(names or recipe.features))


def _in_region(imagery: EarthEngineImagery, image: ee.Image) -> ee.Image:
    # The user's own calls have no retries but the client's, which ours replace.
    ee.data.setMaxRetries(CLIENT_RETRIES)
    bounded = image.updateMask(imagery.inside()).clip(literals.rectangle(imagery.grid))
    return bounded.setDefaultProjection(literals.projection_of(imagery.grid))


def _on_a_collection(config: Config) -> Config:
    if not is_asset_id(config.require("imagery")):
        raise InputError(f"imagery: {config.imagery} is not on Earth Engine, so it has no ee.Image. Use a collection.")
    return config


def feature_stack(config: str | PathLike[str] | None = None, **settings: Any) -> ee.Image:
    """Every feature of a region and a season, as a run would compute it. It needs no samples, and writes nothing."""
    imagery = prepare(_on_a_collection(config_from(config, settings | {"export": "download"})))
    return _features(imagery, fit_constants(imagery, build_recipe(imagery.schedule.series, imagery.config.features)))


def run_on_earth_engine(config: str | PathLike[str] | None = None, **settings: Any) -> EarthEngineRun:
    """`cropmap run`, and then `open_run` on its folder."""
    loaded = _on_a_collection(config_from(config, settings))
    return open_run(run(loaded).settings["out"], url=loaded.earthengine.url)


def open_run(folder: str | PathLike[str], project: str | None = None, url: str | None = None) -> EarthEngineRun:
    """Sign in, and rebuild a finished run's images from its model and the very scenes that it used.

    `project` is by default the run's own. A folder never says where credentials go, so another endpoint needs `url`.
    """
    summary = read_summary(Path(folder), RunSummary, PredictSummary)
    config = _on_a_collection(recorded_config(summary, url, project=project or summary.settings["project"]))
    model = model_of(Path(folder), summary)
    imagery = reopen(summary, model, config)
    assert isinstance(imagery, EarthEngineImagery)
    model = replace(model, recipe=replace(model.recipe, series=imagery.schedule.series))
    return EarthEngineRun(Path(folder), summary.as_json(), imagery.adopt(model)[0], imagery)
