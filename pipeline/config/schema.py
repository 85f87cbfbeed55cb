"""Every setting of a job. A key of the TOML file, a flag and `--set` all name the same field."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from classify.registry import CLASSIFIERS, DEFAULT_CLASSIFIER, classifier_type
from features.builder import FeatureSettings
from features.calendar import CalendarSettings
from features.earthengine.settings import EarthEngineSettings
from features.errors import InputError
from features.indices import PAPER_INDICES
from features.scenes.settings import SceneSettings
from features.settings import Settings
from pipeline.areas.settings import AreaSettings, PlanSettings
from pipeline.config.rules import RuleSettings
from pipeline.formats import CONFIG_VERSION
from pipeline.inputs.settings import ClassSettings, SampleFileSettings

Selector = Literal["rf-rfe", "relieff", "cfs", "multisurf"]

# Marks a file or folder that may instead be an address or an Earth Engine id.
PLACE = "place"
Place = Annotated[str | None, PLACE]

USUAL_TEST_SHARE = 0.3

PRESETS: dict[str, dict[str, Any]] = {
    "paper": {
        "classifier": "rf",
        "features": {"indices": list(PAPER_INDICES), "radar": False, "season_shape": False},
        "selection": {"method": "rf-rfe", "compare": ["rf-rfe", "relieff", "cfs"]},
        "assessment": {"compare": ["rf", "svm", "mdc"]},
    }
}


def _known_classifier(name: str) -> str:
    classifier_type(name)
    return name


class SelectionSettings(Settings):
    """How features are chosen."""

    method: Selector | Literal["none"] | None = None
    """The selector whose subset makes the map. By default rf-rfe, or none for auto, alexnet and embeddings."""
    compare: tuple[Selector, ...] = ()
    """Selectors to assess side by side."""
    max_features: int = Field(50, ge=1)
    """The largest subset that is tried."""


class AssessmentSettings(Settings):
    """How accuracy is measured. A field's pixels always stay on one side of a split."""

    scheme: Literal["holdout", "folds", "blocks"] | None = None
    """One split, folds of whole fields, or folds of spatial blocks. A run has folds by default, but one split with the
    paper's preset, with another test_share, or without map.fit_to_region."""
    test_share: float = Field(USUAL_TEST_SHARE, gt=0, lt=1)
    """The share of each class's fields that a holdout withholds."""
    folds: int = Field(5, ge=2, le=100)
    """The number of folds."""
    repeats: int = Field(1, ge=1, le=100)
    """How many times the split is drawn afresh."""
    block_size: float | None = Field(None, gt=0)
    """The side of a spatial block, in the map's units. By default there are about five blocks a fold."""
    compare: tuple[str, ...] = ()
    """Classifiers to assess side by side, on the chosen features."""

    @field_validator("compare")
    @classmethod
    def _known(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(_known_classifier, names))


class PlaceSettings(Settings):
    """What stands in for a boundary, where the imagery is a collection or a catalogue and none is given."""

    point: tuple[float, float] | None = None
    """On Earth Engine, map the geoBoundaries county that holds this longitude and latitude."""
    area_km2: float | None = Field(None, gt=0)
    """That county's known area. An outline that is far from it is refused."""
    box: tuple[float, float, float, float] | None = None
    """With a catalogue, map this box: west, south, east and north in degrees."""


class MapSettings(Settings):
    """What the map shows."""

    fit_to_region: bool = True
    """Fit the model to the whole region: copy its gaps onto the samples, map land that is unlike every sample as
    classes.other, and weigh the classes by their shares. Without it, the samples are taken just as they are."""
    mask_values: tuple[int, ...] = ()
    """The values of a raster mask that are cropland, such as [40] for ESA WorldCover."""
    smoothing: Annotated[int, Field(ge=0, le=4)] | Literal["auto", "with-fit"] | None = None
    """Levels of smoothing within fields, from 0 to 4, or "auto" to choose by validation. By default "auto" for the
    classifier auto, and 0 for the others. "with-fit" is "auto" as long as fit_to_region is on."""
    minimum_pixels: int = Field(0, ge=0, le=200)
    """The minimum mapping unit. A smaller patch of one class is given to its neighbours."""
    mask_classes: tuple[str, ...] = ()
    """The classes to keep where the mask is a rule file. By default the one named cropland."""


class ComputeSettings(Settings):
    """Where the local engine works. None of this changes the map."""

    threads: int | None = Field(None, ge=1, le=1024)
    """By default, one for each core."""
    block_size: int | None = Field(None, ge=16, le=4096)
    """The side of a block in pixels. By default 512, or 256 where there are many features."""
    cluster: str | None = None
    """The address of a dask.distributed scheduler, such as "tcp://scheduler:8786"."""


class Config(Settings):
    """Paths may hold {season} and {county}. In a file they are relative to that file."""

    version: int = CONFIG_VERSION
    """The version of this file's format."""
    imagery: Place = None
    """A folder of scenes, a STAC address, or an Earth Engine collection such as "COPERNICUS/S2_HARMONIZED"."""
    samples: Place = None
    """The file of labelled points or fields, or an Earth Engine table."""
    label: str | None = None
    """The column that holds each sample's class."""
    dates: tuple[str, ...] = ()
    """Dates ("2022-04-21") or windows ("2022-04-01/2022-04-30"). Without years they recur every season."""
    season: str | None = None
    """A year, or "latest"."""
    boundary: Place = None
    """The region's outline. For a folder, the default is all that the scenes cover."""
    boundary_crs: str | None = None
    """The boundary's coordinate system, where its file has none or a wrong one: "GCJ-02" for Chinese web maps."""
    mask: Place = None
    """Cropland as polygons, a raster, a rule file or an Earth Engine image. Land outside it is masked."""
    preset: Literal["paper"] | None = None
    """"paper" follows Chen et al. (2023): 90 features from three dates, RF-RFE and a forest of 100 trees."""
    classifier: str = DEFAULT_CLASSIFIER
    """The classifier that makes the map."""
    project: str | None = None
    """The Google Cloud project that is registered for Earth Engine."""
    export: Literal["drive", "gcs", "asset", "download"] = "drive"
    """Where Earth Engine puts the map."""
    out: Path | None = None
    """The folder for the results."""
    title: str | None = None
    """The place's name in the report."""
    language: Literal["en", "zh"] = "en"
    """The language that the report opens in, and that of the workbook and figures."""
    counties: tuple[str, ...] = ()
    """Run once for each name, which replaces {county} in the paths."""
    seed: int = Field(0, ge=0, lt=2**31)
    """The same seed gives the same results."""
    simulated: bool = False
    """Mark every result as made from simulated data."""
    parameters: dict[str, Any] = Field(default_factory=dict)
    """Settings of the classifier, such as { n_estimators = 300 }."""

    calendar: CalendarSettings = CalendarSettings()
    place: PlaceSettings = PlaceSettings()
    scenes: SceneSettings = SceneSettings()
    sample_file: SampleFileSettings = SampleFileSettings()
    classes: ClassSettings = ClassSettings()
    features: FeatureSettings = FeatureSettings()
    selection: SelectionSettings = SelectionSettings()
    assessment: AssessmentSettings = AssessmentSettings()
    map: MapSettings = MapSettings()
    areas: AreaSettings = AreaSettings()
    plan: PlanSettings = PlanSettings()
    rules: RuleSettings = RuleSettings()
    earthengine: EarthEngineSettings = EarthEngineSettings()
    compute: ComputeSettings = ComputeSettings()

    _known = field_validator("classifier")(_known_classifier)

    @model_validator(mode="before")
    @classmethod
    def _with_the_classifiers_features(cls, table: Any) -> Any:
        features, entry = table.get("features", {}), CLASSIFIERS.get(str(table.get("classifier", DEFAULT_CLASSIFIER)))
        if entry and table.get("preset") is None and isinstance(features, dict):
            return table | {"features": {**entry.features, **features}}
        return table

    def with_scheme(self, default: str | None = None) -> Self:
        """The config with a scheme of assessment, where it names none: `default`, or else a run's."""
        one_split = self.preset or self.assessment.test_share != USUAL_TEST_SHARE or not self.map.fit_to_region
        scheme = self.assessment.scheme or default or ("holdout" if one_split else "folds")
        return self.model_copy(update={"assessment": self.assessment.model_copy(update={"scheme": scheme})})

    def deciding_settings(self) -> dict[str, Any]:
        """The settings as plain data, without those that change no result: where work is done, and whether to wait."""
        return self.model_dump(mode="json", exclude={"compute": True, "earthengine": {"wait"}})

    def require(self, key: str) -> Any:
        value = getattr(self, key)
        if value is None:
            raise InputError(f"{key} is not set. Give --{key}, or put {key} in the config file.")
        return value
