"""What an engine offers: a place to look for scenes, and the few verbs that need their pixels.

Stages are written once, against `Imagery`. `pipeline.stages.preparation.prepare` makes one.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Protocol, Self

import numpy as np
import shapely
from odc.geo.geobox import GeoBox

from classify.familiarity import Familiarity
from classify.postprocessing import PostProcessing
from classify.rules.steps import Plan
from features.acquisitions import Acquisition, Schedule
from features.calendar import Span
from features.local.windows import Block
from features.notes import Note
from features.recipe import Recipe
from pipeline.cache import StageCache, key_of
from pipeline.config.schema import Config
from pipeline.engines.cost import Cost
from pipeline.maps.legend import Legend
from pipeline.maps.rasters import CLASS_MAP, RasterOutput
from pipeline.maps.tally import Zones
from pipeline.model import Model
from pipeline.results import MapLocation
from pipeline.training import Trainer

if TYPE_CHECKING:
    import geopandas as gpd

    from classify.rules.arrays import Patch

Rasters = dict[str, np.ndarray]
"""uint8 images of one window, by the name of each `RasterOutput`."""
Workers = tuple[Callable[[Block], Rasters], int | None]
"""What classifies a block, and how many calls to it may run at once."""


class BlockClassifier(ABC):
    """Makes `rasters` on any block of `grid`. The map's codes are a legend's, or the working codes beside them."""

    grid: GeoBox
    blocks: list[Block]
    """The grid, cut as suits this classifier."""
    rasters: tuple[RasterOutput, ...] = (CLASS_MAP,)
    threads: int | None = None

    @abstractmethod
    def __call__(self, block: Block) -> Rasters: ...

    def workers(self) -> AbstractContextManager[Workers]:
        """The means to classify many blocks."""
        return nullcontext((self, self.threads))


class RuleClassifier(BlockClassifier):
    """A block classifier that follows a rule tree."""

    plan: Plan

    @abstractmethod
    def layers(self, block: Block) -> dict[str, np.ndarray]:
        """Every named layer of the rules as float32, with NaN where there is no data."""


class RuleInputs(Protocol):
    """The layers that rules read from scenes. `features` gives the recipe's name for each of the rules' names."""

    grid: GeoBox
    recipe: Recipe
    features: Mapping[str, str]

    def read(self, window: Block, names: Sequence[str]) -> "Patch": ...


@dataclass(frozen=True, eq=False)
class Sampled:
    """Layers at pixels: float32 `values` shaped (pixels, names), and on how many days each pixel was clear."""

    values: np.ndarray
    clear_days: np.ndarray
    clear: np.ndarray
    """Bool (pixels, periods): whether the pixel was seen in each period of each series."""

    @classmethod
    def of(cls, recipe: Recipe, values: np.ndarray, days: np.ndarray) -> Self:
        """From the clear `days` (pixels, periods) in each period of each series. The first series is counted."""
        return cls(values, days[:, : len(recipe.periods)].sum(axis=1).astype(np.uint16), days > 0)


@dataclass(frozen=True, eq=False)
class Probe:
    """Pixels of the grid at which to look at a model's map."""

    model: Model
    rows: np.ndarray
    columns: np.ndarray


@dataclass(frozen=True, eq=False)
class Probed:
    """A map at a probe: `labels` (options, pixels) and `probabilities` (options, pixels, the table's classes)."""

    labels: np.ndarray
    probabilities: np.ndarray


@dataclass(frozen=True, eq=False)
class MapRequest:
    """A map to make. `key` changes whenever it would, `tags` go into its files, and `name` ends an export's name."""

    classifier: BlockClassifier
    legend: Legend
    key: str
    tags: dict[str, str]
    zones: Zones | None = None
    parcels: Zones | None = None
    count_pixels: bool = False
    name: str = CLASS_MAP.name


@dataclass(frozen=True, eq=False)
class Mapped:
    """A map that was made. Its files are in the folder, and `location` says where it was exported to."""

    tally: np.ndarray
    """Square metres by zone and code, as in `pipeline.maps.tally`. All 0 on a grid with no coordinate system."""
    parcel_tally: np.ndarray | None
    previews: Rasters
    """On the preview grid."""
    codes_at: Callable[[np.ndarray, np.ndarray], np.ndarray]
    """The code under each longitude and latitude."""
    unfamiliar_m2: float
    location: MapLocation
    pixels: np.ndarray | None = None
    """The count of each code, where it was asked for."""
    finished: bool = True
    """False while an export is still under way."""
    eecu_hours: float | None = None
    """What Earth Engine billed for the job's tasks."""

    @property
    def record(self) -> dict[str, object]:
        """The fields that it gives a `MapSummary`."""
        return {"map": self.location} | ({} if self.eecu_hours is None else {"eecu_hours": round(self.eecu_hours, 6)})


@dataclass(frozen=True, eq=False, kw_only=True)
class Imagery(ABC):
    """The scenes of one region and season, as an engine reads them. It never changes, so verbs go in any order."""

    engine: ClassVar[str]

    config: Config
    cache: StageCache
    trainer: Trainer
    schedule: Schedule
    grid: GeoBox
    region: shapely.Geometry | None
    """In the grid's CRS. None is the whole grid."""
    key: str
    """Changes whenever a pixel of the scenes would."""
    mask: object | None
    """Cropland, in the engine's own form. None is all land."""
    mask_key: str
    """Changes whenever the mask would."""
    notes: tuple[Note, ...]
    """What the report should say about the imagery."""
    caveats: tuple[Note, ...] = ()
    """What must stand beside the areas."""

    @property
    def job_key(self) -> str:
        """Changes whenever the settings, the pixels, the mask or what the survey found would."""
        return key_of(self.config.deciding_settings(), self.key, self.mask_key, self.schedule)

    def for_job(self, command: str, argument: Path | None = None, samples: bool = False) -> Self:
        """This imagery for a command that makes a map in the config's folder, and first trains if it has `samples`.

        `argument` is the command's model or rule file.
        """
        return self

    def publishing(self) -> AbstractContextManager[None]:
        """The context in which a job's results are published, after which it reads no more."""
        return nullcontext()

    def cost(self) -> Cost | None:
        """What reading the scenes is expected to cost, where it is metered."""
        return None

    def sample(self, recipe: Recipe, names: Sequence[str], rows: np.ndarray, columns: np.ndarray) -> Sampled:
        """Layers at pixels of the grid. A band that is never clear and has no fitted median is NaN."""
        key = key_of(self.key, recipe, names, rows, columns)
        return Sampled(**self.cache.arrays("sample", key, lambda: vars(self._sample(recipe, names, rows, columns))))

    @abstractmethod
    def _sample(self, recipe: Recipe, names: Sequence[str], rows: np.ndarray, columns: np.ndarray) -> Sampled: ...

    def in_region(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Whether each pixel of the grid has its centre in the region."""
        if self.region is None:
            return np.ones(len(rows), bool)
        return shapely.contains_xy(self.region, *(self.grid.transform @ (columns + 0.5, rows + 0.5)))

    def unmasked(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Whether each pixel of the grid is cropland, where there is a mask."""
        key = key_of(self.key, self.mask_key, rows, columns)
        return self.cache.arrays("sample", key, lambda: {"kept": self._unmasked(rows, columns)})["kept"]

    @abstractmethod
    def _unmasked(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def render(self, recipe: Recipe, names: Sequence[str], window: GeoBox) -> np.ndarray:
        """Bands or formulas as float32 (names, rows, columns), on a window that may be coarser than the grid."""

    @abstractmethod
    def probe(self, probes: Sequence[Probe], options: Sequence[PostProcessing]) -> list[Probed]:
        """What each model's map would show under each option. The models share a recipe and features."""

    @abstractmethod
    def adopt(self, model: Model) -> tuple[Model, list[Note]]:
        """A model from either engine in the form that this one maps with, and how that may change its map."""

    @abstractmethod
    def classifier(self, model: Model, familiarity: Familiarity | None = None) -> BlockClassifier:
        """What maps with a model. With `familiarity`, it also marks land that is unlike the training data."""

    @abstractmethod
    def rule_classifier(self, plan: Plan, inputs: RuleInputs) -> RuleClassifier:
        """What maps with a rule tree."""

    @abstractmethod
    def masked_by(self, classifier: BlockClassifier, kept: Sequence[int], key: str) -> Self:
        """This imagery, with a mask of the pixels to which one of its own classifiers gives a `kept` code."""

    @abstractmethod
    def map(self, request: MapRequest, folder: Path) -> Mapped:
        """Classify the region, tally its areas, and deliver the map. Local files go in `folder`."""

    def read_table(self, setting: str) -> "gpd.GeoDataFrame":
        """The table that a setting names in the engine's own store, where it has one."""
        raise NotImplementedError


class SceneArchive(Protocol):
    """Where an engine looks for the scenes of a config's region."""

    def survey(self, spans: list[Span] | None) -> list[Acquisition]:
        """The scenes over the region in any of `spans`, with how clear each is."""

    def open(self, schedule: Schedule) -> Imagery:
        """The imagery of a schedule that was made from this archive's surveys."""
