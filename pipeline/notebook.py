"""Earth Engine runs from a notebook: features and classes as `ee.Image`, and an interactive map.

Settings are the config's keys, with a table as a dict: `run_on_earth_engine("job.toml", map={"mask_values": [40]})`.
"""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ee
import pandas as pd

from features.acquisitions import Schedule
from features.earthengine import literals
from features.earthengine.settings import EarthEngineSettings
from features.errors import InputError
from features.projection import transformer
from features.recipe import dated
from pipeline.cache import StageCache
from pipeline.commands.check import check, fit_on_lattice
from pipeline.commands.run import run
from pipeline.config.loading import load_config
from pipeline.config.places import is_asset_id
from pipeline.config.schema import Config
from pipeline.engines.earthengine.engine import EarthEngine
from pipeline.engines.earthengine.images import published
from pipeline.job import Job
from pipeline.maps.ground import LONLAT
from pipeline.model import Model, load_model
from pipeline.rules.masking import mask_by_rules
from pipeline.runfolder import SAMPLES_FILE, SUMMARY, RunFolder, read_record
from pipeline.stages.pictures import clearest_period
from pipeline.stages.provenance import hash_inputs

MOST_SAMPLES_DRAWN = 20_000
CLIENT_RETRIES = 5


@dataclass(frozen=True, eq=False)
class EarthEngineRun:
    """A finished run. Its images are exact on `projection`, and are computed only when something asks for pixels."""

    folder: Path
    summary: dict[str, Any]
    model: Model
    schedule: Schedule
    engine: EarthEngine

    @property
    def projection(self) -> ee.Projection:
        """The map's grid. Give it to any reduction or export of these images."""
        return literals.projection_of(self.engine.grid)

    def features(self, names: list[str] | None = None) -> ee.Image:
        """A float32 band for each name, by default for every feature. `model.features` are the chosen ones."""
        return self._finished(self.engine.evaluator(self.model.recipe).image(names or self.model.recipe.features))

    def classified(self, exact: bool = True) -> ee.Image:
        """The codes of `summary["classes"]`, masked where there is no class.

        An exact image with textures or smoothing cannot be drawn zoomed far out. Otherwise they use the view's pixels.
        """
        return self._finished(published(self.engine.images(self.model, exact).layers()["map"]))

    def probabilities(self) -> ee.Image:
        """Bands p0, p1, … in the order of `model.trained.table.classes`, smoothed as they were for the map."""
        probabilities = self.engine.images(self.model).finished(self.model.postprocessing)[1]
        return self._finished(probabilities.updateMask(self.classified().mask()))

    def samples(self) -> ee.FeatureCollection:
        """The training pixels, evenly thinned if they are very many, with the map's `code` for each."""
        table = pd.read_csv(self.folder / SAMPLES_FILE, usecols=["x", "y"])
        table["code"] = [self.model.merge.codes[label] for label in self.model.trained.table.labels]
        drawn = table[["x", "y", "code"]][:: -(-len(table) // MOST_SAMPLES_DRAWN)]
        return literals.points(drawn.to_numpy().tolist(), ["code"], self.engine.grid)

    def show(self) -> Any:
        """A geemap map of the clearest imagery, the classes, the samples and a legend."""
        try:
            import geemap
        except ImportError:
            raise InputError("The interactive map needs geemap. Install cropmap[notebook].") from None
        recipe, legend, grid = self.model.recipe, self.model.merge.legend, self.engine.grid
        view, period, sensor = geemap.Map(ee_initialize=False), clearest_period(self.schedule), recipe.sensor
        bands = [dated(sensor.band_for(role) or sensor.key_band, period) for role in ("red", "green", "blue")]
        imagery = self._finished(self.engine.evaluator(recipe).image(list(dict.fromkeys(bands))))
        stretch = {"min": -20, "max": 0} if sensor.radar else {"min": 0.02, "max": 0.3, "gamma": 1.3}
        view.add_layer(imagery, stretch, f"Imagery {period}")
        colours = {"min": 1, "max": max(len(legend.names), 2), "palette": list(legend.colours)}
        if recipe.halo(self.model.features) or self.model.postprocessing.halo:
            view.add_layer(self.classified(exact=False), colours, "Classes (quick look)")
            view.add_layer(self.classified(), colours, "Classes (exact, when zoomed in)", shown=False)
        else:
            view.add_layer(self.classified(), colours, "Classes")
        samples = self.samples()
        dots = [
            samples.filter(ee.Filter.eq("code", code)).style(color="black", fillColor=colour, width=1, pointSize=4)
            for code, colour in enumerate(legend.colours, 1)
        ]
        view.add_layer(ee.ImageCollection(dots).mosaic(), {}, "Samples")
        view.add_legend(keys=list(legend.names), colors=list(legend.colours))
        west, south, east, north = transformer(grid.crs, LONLAT).transform_bounds(*grid.boundingbox)
        view.center = (south + north) / 2, (west + east) / 2
        view.zoom = max(1, 18 - int(max(grid.shape) * grid.transform.a / 300).bit_length())
        return view

    def _finished(self, image: ee.Image) -> ee.Image:
        return _in_region(self.engine, image)


def _in_region(engine: EarthEngine, image: ee.Image) -> ee.Image:
    # The user's own calls have no retries but the client's, which ours replace.
    ee.data.setMaxRetries(CLIENT_RETRIES)
    bounded = image.updateMask(engine.inside()).clip(literals.rectangle(engine.grid))
    return bounded.setDefaultProjection(literals.projection_of(engine.grid))


def _settings(config: str | Path | None, settings: dict[str, Any]) -> Config:
    loaded = load_config(Path(config) if config else None, settings)
    _require_collection(loaded)
    return loaded


def _require_collection(config: Config) -> None:
    if not is_asset_id(config.require("imagery")):
        raise InputError(
            f"imagery: {config.imagery} is not on Earth Engine, so it gives no ee.Image. Use a collection."
        )


def feature_stack(config: str | Path | None = None, **settings: Any) -> ee.Image:
    """Every feature of a region and a season, as a run would compute it. It needs no samples, and writes nothing."""
    checked = check(_settings(config, settings).model_copy(update={"samples": None, "export": "download"}))
    assert isinstance(checked.engine, EarthEngine)
    recipe = fit_on_lattice(checked.engine, checked.recipe)[0]
    return _in_region(checked.engine, checked.engine.evaluator(recipe).image(recipe.features))


def run_on_earth_engine(config: str | Path | None = None, **settings: Any) -> EarthEngineRun:
    """`cropmap run`, and then `open_run` on its folder."""
    loaded = _settings(config, settings)
    return open_run(run(loaded)["settings"]["out"], url=loaded.earthengine.url)


def open_run(folder: str | Path, project: str | None = None, url: str | None = None) -> EarthEngineRun:
    """Sign in, and rebuild a finished run's images from its model and the very scenes that it used.

    `project` is by default the run's own. A folder never says where credentials go, so another endpoint needs `url`.
    """
    folder = Path(folder)
    summary, model = read_record(folder / SUMMARY), load_model(folder)
    recorded = summary["settings"]
    access = EarthEngineSettings(**recorded["earthengine"] | {"url": url}).with_orbit_of(model.recipe.series)
    own = {"project": project or recorded["project"], "earthengine": access}
    config = Config.model_validate(recorded | own)
    _require_collection(config)
    outlines = Config(boundary=config.boundary, mask=config.mask)
    if changed := [path for path, digest in hash_inputs(outlines).items() if summary["inputs"].get(path) != digest]:
        raise InputError(f"{changed[0]} has changed since the run in {folder}, so the map would differ. Run it again.")
    engine, series = EarthEngine(config, None), model.recipe.series
    used = {scene["id"] for scene in summary["scenes"] if scene["used"]}
    found = {s.id: s for one in series for s in engine.survey([(p.start, p.end) for p in one.periods]) if s.id in used}
    if missing := sorted(used - set(found)):
        raise InputError(f"Earth Engine no longer lists {missing[0]}, which the run in {folder} used. Run it again.")
    schedule = Schedule(series, tuple(found.values()), summary["season"])
    imagery_key = engine.choose(schedule)
    with TemporaryDirectory() as scratch:
        mask_by_rules(Job(config, RunFolder(folder, "run"), StageCache(Path(scratch)), engine), schedule, imagery_key)
    return EarthEngineRun(folder, summary, model, schedule, engine)
