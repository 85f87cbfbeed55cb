"""Sign in to Earth Engine, and find and survey the scenes of its collections."""

from collections import Counter
from datetime import date

import numpy as np
import shapely

from features.acquisitions import Acquisition, Schedule
from features.calendar import Span
from features.earthengine.client import Client
from features.earthengine.granules import RADAR, Collection, collection_named, imagery_notes
from features.earthengine.signin import find_account
from features.earthengine.survey import Surveyor
from features.errors import InputError
from features.grid import grid_for_boundary, utm_zone
from features.notes import Note
from features.sensors.registry import is_embedding
from pipeline.cache import StageCache, key_of
from pipeline.config.places import is_asset_id, is_rule_file
from pipeline.config.schema import Config
from pipeline.engines.earthengine import assets, places
from pipeline.engines.earthengine.cropland import read_cropland
from pipeline.engines.earthengine.destinations import choose_destinations, scratch_folder
from pipeline.engines.earthengine.engine import EarthEngineImagery
from pipeline.engines.earthengine.ledger import Call, Ledger, ledger_path
from pipeline.engines.earthengine.training import ServerTrainer, check_learner
from pipeline.engines.masks import outline_on
from pipeline.inputs.layers import read_boundary
from pipeline.training import learner_for, main_candidate

MOST_BOUNDARY_VERTICES = 30_000


class EarthEngineArchive:
    """The `SceneArchive` of Earth Engine. Making one checks the settings and signs in, before any other work."""

    def __init__(self, config: Config, cache: StageCache, today: date) -> None:
        self.config, self.cache, self.today, self._collections = config, cache, today, _collections(config)
        for name in (main_candidate(config).classifier, *config.assessment.compare):
            check_learner(learner_for(name, config))
        account = find_account(config.project, config.earthengine)
        choose_destinations(config, account)
        if not (config.boundary or config.place.point):
            raise InputError("A collection needs a region. Give --boundary with its outline.")
        self.client = Client(account, config.earthengine)
        if config.export == "asset":
            assets.has_folder(self.client, scratch_folder(config, account).folder)
        self._boundary, self._credits = self._read_boundary()
        rough = grid_for_boundary(self._boundary, self._collections[0].metres)
        self._surveyor = Surveyor(self.client, rough, outline_on(rough, self._boundary))

    def _read_boundary(self) -> tuple[shapely.Geometry, list[Note]]:
        place, crs = self.config.boundary, self.config.boundary_crs
        if place is None:
            outline, credit = places.find_county(self.client, self.config.place)
            return outline, [credit]
        if is_asset_id(place):
            return places.outline_of(places.read_table(self.client, "boundary", place), crs, place), []
        return read_boundary(place, crs), []

    def survey(self, spans: list[Span] | None) -> list[Acquisition]:
        assert spans, "a collection is only opened with dates or a season"
        scenes = [scene for collection in self._collections for scene in self._surveyor.survey(collection, spans)]
        if call := self._unfinished_call():
            scenes = [scene for scene in scenes if scene.id in call.scenes]
        return sorted(scenes, key=lambda scene: (scene.sensor.radar, scene.day, scene.id))

    def _unfinished_call(self) -> Call | None:
        """This very job, if it was started earlier and has not ended."""
        path = self.cache.folder and ledger_path(self.config.require("out"))
        call = Ledger.read(path).unfinished if path and path.exists() else None
        return call if call and (call.today, call.settings) == (self.today, self.config.deciding_settings()) else None

    def open(self, schedule: Schedule) -> EarthEngineImagery:
        config, main = self.config, self._collections[0]
        granules = tuple(self._surveyor.granules[scene.id] for scene in schedule.used)
        # In the CRS that most scenes have, those are read without resampling.
        votes = Counter(granule.crs for granule in granules if granule.collection.sensor == main.sensor)
        home = str(utm_zone(self._boundary))
        zones = [name for name in votes if name.startswith("EPSG:32")] or [home]
        crs = min(zones, key=lambda name: (-votes[name], name != home, name))
        grid = grid_for_boundary(self._boundary, main.metres, crs)
        outline, what = np.array([outline_on(grid, self._boundary)]), Note("the boundary", "边界")
        remedy = "Simplify it in a GIS, or map the region in parts with --counties."
        [region], notes = places.simplified(outline, MOST_BOUNDARY_VERTICES, grid, what, remedy)
        has_file = config.mask and not is_rule_file(config.mask)
        mask = read_cropland(self.client, config.require("mask"), config.map.mask_values, grid) if has_file else None
        return EarthEngineImagery(
            config=config,
            cache=self.cache,
            client=self.client,
            today=self.today,
            trainer=ServerTrainer(self.client),
            schedule=schedule,
            granules=granules,
            grid=grid,
            region=region,
            key=key_of(config.earthengine.url, granules, schedule.series, grid, region),
            mask=mask,
            mask_key=key_of(mask.image.serialize(), mask.version) if mask else "",
            notes=(*self._credits, *notes, *(mask.notes if mask else ()), *imagery_notes(granules)),
        )


def _collections(config: Config) -> list[Collection]:
    """The imagery first, then any more of its kind, then radar."""
    names = dict.fromkeys([config.require("imagery"), *config.earthengine.more_collections])
    main, *more = map(collection_named, names)
    for other in more:
        if (other.sensor, other.level) != (main.sensor, main.level):
            raise InputError(
                f"earthengine.more_collections: {other.id} is not of the sensor and level of {main.id}. Leave it out."
            )
    has_radar = main.sensor.radar or is_embedding(main.sensor)
    radar = [collection_named(RADAR)] if config.features.radar and not has_radar else []
    return [main, *more, *radar]
