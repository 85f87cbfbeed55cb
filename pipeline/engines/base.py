"""The few verbs that an engine offers. Stages are written once, against these."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import shapely
from odc.geo.geobox import GeoBox

from classify.familiarity import Familiarity
from classify.postprocessing import PostProcessing
from features.acquisitions import Acquisition, Schedule
from features.calendar import Span
from features.notes import Note
from features.recipe import Recipe
from pipeline.inputs.samples import Samples
from pipeline.maps.tally import Zones
from pipeline.model import Model
from pipeline.training import Trainer


@dataclass(frozen=True, eq=False)
class Sampled:
    """Float32 `values` shaped (pixels, names), and on how many days each pixel was clear."""

    values: np.ndarray
    clear_days: np.ndarray


@dataclass(frozen=True, eq=False)
class Probe:
    """Pixels of the grid at which to look at a model's map."""

    model: Model
    rows: np.ndarray
    columns: np.ndarray


@dataclass(frozen=True, eq=False)
class Probed:
    """`labels` (options, pixels) index the training table's classes, as do `probabilities` on their last axis."""

    labels: np.ndarray
    probabilities: np.ndarray


@dataclass(frozen=True, eq=False)
class MapRequest:
    """`key` changes whenever the map would. With `familiarity`, pixels unlike the training data are mapped too."""

    model: Model
    key: str
    preview_grid: GeoBox
    tags: dict[str, str]
    zones: Zones | None = None
    parcels: Zones | None = None
    familiarity: Familiarity | None = None


@dataclass(frozen=True, eq=False)
class Mapped:
    """A map that was made, wherever it now is. Codes are the legend's, or the working codes beside them."""

    tally: np.ndarray
    """Square metres by zone and code, as in `pipeline.maps.tally`."""
    parcel_tally: np.ndarray | None
    previews: dict[str, np.ndarray]
    """uint8 images on the preview grid: "map", "clear_days", and perhaps "confidence" and "unfamiliar"."""
    codes_at: Callable[[np.ndarray, np.ndarray], np.ndarray]
    """The code under each longitude and latitude."""
    location: dict[str, Any] = field(default_factory=lambda: {"destination": "local", "file": "map.tif"})
    unfamiliar_m2: float | None = None
    finished: bool = True
    """False while an export is still under way."""


class Engine(Trainer, Protocol):
    """Call `survey`, then `choose`, which settles `grid` and `region`. The other verbs work on the chosen scenes."""

    name: str
    notes: list[str]
    """What the report should say about the imagery."""
    caveats: list[Note]
    """What must stand beside the areas."""
    grid: GeoBox
    region: shapely.Geometry | None
    """In the grid's CRS. None is the whole grid."""

    def read_samples(self) -> Samples:
        """The config's samples, from wherever this engine can read them."""

    def survey(self, spans: list[Span] | None) -> list[Acquisition]:
        """The scenes over the region in any of `spans`, with how clear each is."""

    def choose(self, schedule: Schedule) -> str:
        """Work with the schedule's scenes from now on. Returns a key that changes whenever their pixels would."""

    def sample(self, recipe: Recipe, names: Sequence[str], rows: np.ndarray, columns: np.ndarray) -> Sampled:
        """Layers at pixels of the grid. A band that is never clear and has no fitted median is NaN."""

    def render(self, recipe: Recipe, names: Sequence[str], window: GeoBox) -> np.ndarray:
        """Bands or formulas as float32 (names, rows, columns), on a window that may be coarser than the grid."""

    def classify(self, model: Model, window: GeoBox) -> np.ndarray:
        """The map's codes on a small window of the grid."""

    def probe(self, probes: Sequence[Probe], options: Sequence[PostProcessing]) -> list[Probed]:
        """What each model's map would show under each option. The models share a recipe and features."""

    def adopt(self, model: Model) -> Model:
        """A model from either engine in the form that this one maps with. Notes it if that means training again."""

    def map(self, request: MapRequest, folder: Path) -> Mapped:
        """Classify the region, tally its areas, and deliver the map. Local files go in `folder`."""
